"""A study as commands and Python programs use it: `Study`, and making one."""

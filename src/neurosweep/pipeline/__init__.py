"""The study, its params, and one function per DVC stage."""

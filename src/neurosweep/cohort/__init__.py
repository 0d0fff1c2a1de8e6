"""Scans, labels, subjects, splits, balancing, expectations and simulation."""

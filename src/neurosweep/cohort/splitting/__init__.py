"""Dealing people into training, validation and test parts."""

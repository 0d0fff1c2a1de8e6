"""Simulated cohorts, for the demo and for tests."""

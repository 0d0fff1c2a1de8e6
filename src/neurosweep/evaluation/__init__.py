"""Metrics, intervals, calibration and ablation effects."""

"""Cells, packs and rounds on Ray Tune."""

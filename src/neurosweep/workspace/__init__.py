"""A study's folder: its paths, its `params.yaml`, and the outputs of its stages."""

"""Architectures, initializers and pooling."""

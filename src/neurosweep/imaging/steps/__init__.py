"""The preprocessing steps: each a function from an image and its options to an image."""

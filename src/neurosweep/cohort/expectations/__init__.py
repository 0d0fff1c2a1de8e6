"""The checks that data must pass before training."""

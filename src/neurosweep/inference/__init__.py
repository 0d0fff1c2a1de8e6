"""The model bundle: predictions, explanations and drift."""

"""MLflow runs, the registry and the promotion gate."""

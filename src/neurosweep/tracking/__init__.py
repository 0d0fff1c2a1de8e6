"""MLflow's runs and registry. Only this package imports MLflow."""

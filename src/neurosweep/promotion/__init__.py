"""From a sweep's record to an alias: bundling, mirroring into MLflow, and the gate."""

"""The HTTP app, model reloading, Prometheus metrics and the page."""

"""Finding the scans in a download, and what its names say: a module for each known source, and plain folders."""

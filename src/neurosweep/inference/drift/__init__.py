"""Whether new scans are like those that a model was made with."""

"""A module for each DVC stage, whose `run` reads typed inputs, calls one package and writes typed outputs."""

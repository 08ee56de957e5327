"""Refitting a model in R, through rpy2."""

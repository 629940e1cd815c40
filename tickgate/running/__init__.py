"""Puts a predictor, data and a gateway together for one run."""

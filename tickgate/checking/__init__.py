"""Finds out before submitting whether a predictor survives the hidden data."""

"""Turns the `predictor`, `data` and `task` arguments into types."""

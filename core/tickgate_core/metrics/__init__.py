"""Metrics, each with the constant that scores best on it."""

"""Loads a predictor, holds the day's lags, and answers a gateway's calls."""

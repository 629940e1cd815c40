"""Cuts the tables in a predictor's input where the replay begins."""

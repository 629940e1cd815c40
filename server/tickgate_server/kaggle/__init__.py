"""Kaggle's side of things: its method, a stand-in for its package, and its paths."""

"""One run in stretches of days, side by side, for a predictor that remembers only so many days."""

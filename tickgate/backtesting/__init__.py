"""Walk-forward backtests: each predictor on each fold, as ordinary runs."""

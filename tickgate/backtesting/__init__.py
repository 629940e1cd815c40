"""Many runs over consecutive days: the folds of a backtest, and the stretches of a split run."""

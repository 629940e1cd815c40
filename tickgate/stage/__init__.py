"""Which files a predictor sees."""

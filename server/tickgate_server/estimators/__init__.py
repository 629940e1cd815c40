"""Makes predictors of models that know nothing of tickgate: scikit-learn's, and river's."""

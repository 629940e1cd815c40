"""From a PREDICTOR argument to a callable: files, modules, notebooks and Kaggle submissions."""

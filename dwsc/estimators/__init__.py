"""What all classifiers share: the base class, folds, grid search and linear algebra."""

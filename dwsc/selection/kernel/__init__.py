"""Weighting and ranking the features of a Gaussian or chi-squared kernel."""

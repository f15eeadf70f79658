"""Learning a model from labelled scans."""

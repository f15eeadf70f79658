"""Soft-margin basis pursuit: its exact path, and the choice of a knot on it."""

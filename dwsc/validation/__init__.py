"""Folds and grids on the engine."""

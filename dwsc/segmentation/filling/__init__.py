"""Completing one scan from its drawn slices or strokes."""

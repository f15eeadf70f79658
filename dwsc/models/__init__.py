"""Saving and loading every kind of model."""

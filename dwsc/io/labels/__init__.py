"""Volumes of classes: their values, their names, and their place on a scan."""

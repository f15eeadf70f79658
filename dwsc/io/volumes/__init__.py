"""Scans and their geometry, in files, stores and labelled arrays."""

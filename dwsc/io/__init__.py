"""Volumes and their geometry, labels, tables and signals, in files, stores and labelled arrays."""

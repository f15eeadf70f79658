"""Keyed tasks, blocks, completion records and the cluster. No mathematics."""

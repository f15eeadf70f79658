"""Measuring objects: sums over their voxels, put in order, and turned into columns."""

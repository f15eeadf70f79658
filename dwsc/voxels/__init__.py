"""Features of voxels, and class scores from them. NumPy in, NumPy out."""

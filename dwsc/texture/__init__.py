"""Texture features of volumes, and linear scores of them. NumPy in, NumPy out; axes are (z, y, x)."""

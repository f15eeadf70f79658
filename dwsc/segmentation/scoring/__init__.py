"""Comparing labels with the truth: overlap, sizes and surface distances."""

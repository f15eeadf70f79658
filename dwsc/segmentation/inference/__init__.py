"""Applying a model to scans."""

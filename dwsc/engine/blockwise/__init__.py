"""Stores that are written block by block: their plans, records and coarser levels."""

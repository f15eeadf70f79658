"""The pyramid, its filters, and their local histograms."""

"""Collections of signals and texture patches, as people store them."""

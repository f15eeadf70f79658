"""What every layer uses: errors, options, boxes, fingerprints and numba's settings."""

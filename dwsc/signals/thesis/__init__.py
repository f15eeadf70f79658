"""The thesis's method: band norms of one wavelet, whose angles are adapted to the classes."""

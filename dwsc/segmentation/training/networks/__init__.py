"""Fitting the default model: the context network, and the fine network with its filters."""

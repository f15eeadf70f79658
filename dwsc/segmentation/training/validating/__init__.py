"""Holding labels out, and what follows from the results: choices, clean-up and calibration."""

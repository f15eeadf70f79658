"""Choosing among selectors by a race, in which those that fall behind are dropped early."""

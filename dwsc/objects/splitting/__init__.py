"""Separating objects that touch, by a watershed on the distance to their edge."""

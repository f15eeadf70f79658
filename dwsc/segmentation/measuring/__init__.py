"""`dwsc.measure`: from the labels of some scans to a table."""

"""The two peers of segment_tasks.py. They do not need dwsc, so they can have their own Python."""

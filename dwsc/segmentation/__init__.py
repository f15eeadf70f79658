"""Learning to label volumes, applying what was learned, and scoring the result."""

"""Learning from strokes while they are drawn: their store, a quick network, and its preview."""

"""The napari plugin. Only `panel`, `start` and `window` need Qt."""

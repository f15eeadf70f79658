"""A module for each format of volumes. `io.opening` and `io.writing` choose among them."""

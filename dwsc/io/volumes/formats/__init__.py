"""A module for each format of volumes. `opening` and `writing` choose among them."""

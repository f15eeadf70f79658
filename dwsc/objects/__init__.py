"""Connected components, and the clean-up that stands on them."""

"""The objects in a volume of labels: finding them across blocks, cleaning and measuring them."""

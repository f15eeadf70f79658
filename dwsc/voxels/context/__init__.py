"""The context network: learned filters on coarse cells, which see shapes and surroundings."""

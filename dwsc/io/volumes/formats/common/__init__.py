"""What the formats share: axes, bare or compressed runs of voxels, and dwsc's own metadata."""

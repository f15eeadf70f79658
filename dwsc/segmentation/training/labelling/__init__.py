"""What labels mean for training: their classes, the voxels they cover, and common mistakes."""

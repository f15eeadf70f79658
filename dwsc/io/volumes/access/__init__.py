"""Getting at stored voxels: decoding them once, zarr chunks, and files that change meanwhile."""

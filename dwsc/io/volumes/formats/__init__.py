"""A module for each format of volumes. `endings` says which one a name calls for."""

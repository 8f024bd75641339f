"""Grids, geometry, keys, styles and errors: the values that every other package uses."""

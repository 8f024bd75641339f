"""Coordinate systems, and shapes in longitude and latitude or on a grid."""

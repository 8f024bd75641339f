"""Open, inspect and read raster files."""

"""What a raster layer supplies: each tile's key, and its bytes."""

"""The pixel operations of a raster layer: warp, composite, downsample, style and encode."""

"""Arrays in, arrays or bytes out: warp, mosaic, downsample, style, encode."""

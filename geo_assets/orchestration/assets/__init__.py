"""Define the four assets of a layer (scenes, tiles, overviews and release) and their checks."""

"""The four assets of a layer: scenes, tiles, overviews and release."""

"""Styles for scenes whose bands are chosen in geo-assets.toml."""

from numpy.ma import MaskedArray


def ndvi(bands: MaskedArray) -> MaskedArray:
    """From -1 to 1. Where both bands are 0 it is masked, and so transparent."""
    red, near_infrared = bands
    return (near_infrared - red) / (near_infrared + red)

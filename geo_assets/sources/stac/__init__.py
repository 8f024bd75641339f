"""Listing the items of a STAC catalog or API as scenes."""

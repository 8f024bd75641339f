"""Raster layers: read scenes, plan tiles, render them and explain them."""

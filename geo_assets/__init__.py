"""Keeps map tile layers in step with their sources."""

"""Implement the dataset IO manager, which stores a user's own assets and records their lineage."""

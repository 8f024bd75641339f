"""Read features from a user's own PostGIS database."""

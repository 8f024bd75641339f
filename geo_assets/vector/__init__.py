"""What a vector layer has of its own: which features changed, tiles' keys, and their bytes."""

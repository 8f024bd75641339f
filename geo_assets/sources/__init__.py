"""Finding scenes, and learning their digests, bands and footprints."""

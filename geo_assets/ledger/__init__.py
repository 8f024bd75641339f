"""Record each layer's revisions, pending work, tiles and releases, in the database and store."""

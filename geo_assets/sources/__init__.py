"""List the scenes in a layer's source, hash their files, and detect what has changed."""

"""Define the assets of a layer, from its scenes to its release, and their checks."""

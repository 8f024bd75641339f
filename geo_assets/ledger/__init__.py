"""What a layer has been asked to be, what exists of it, and how current that is."""

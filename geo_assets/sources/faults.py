"""Why a scene cannot be used."""

from geo_assets.errors import SourceError


class Unusable(Exception):
    """Holds the rest of a sentence that begins with the file's location, and the remedy."""


class Undecided(Unusable):
    """A setting is lacking, which measuring the layer's scenes may supply."""


class Unmeasured(SourceError):
    """An Undecided, once it has been told whose it is."""

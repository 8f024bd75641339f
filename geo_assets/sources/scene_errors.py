"""Why a scene cannot be used."""

from geo_assets.core.errors import SourceError


class UnusableScene(Exception):
    """Holds the rest of a sentence that begins with the file's location, and the remedy."""


class MissingSetting(UnusableScene):
    """A setting is lacking, which measuring the layer's scenes may supply."""


class MeasurementNeeded(SourceError):
    """An Undecided, once it has been told whose it is."""

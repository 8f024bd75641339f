"""Define the errors that say why a scene cannot be used."""

from geo_assets.core.errors import SourceError


class UnusableScene(Exception):
    """A scene cannot be used.

    The message has no subject, as in "has no georeferencing", and ends with the remedy. The code
    that catches this error puts the file's location in front and raises a SourceError.
    """


class MissingSetting(UnusableScene):
    """A scene needs a setting that the layer lacks, and that sampling its scenes may supply."""


class MeasurementNeeded(SourceError):
    """The SourceError that a MissingSetting becomes once the file's location has been added."""

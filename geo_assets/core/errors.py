"""The errors that geo-assets raises. Each message names the thing, the cause and the remedy."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import Any


class GeoAssetsError(Exception):
    """A failure that the user can act on. The command line prints it without a traceback."""

    done: Mapping[str, Any] = MappingProxyType({})
    """If a build of several layers failed, this holds the results of the layers that succeeded."""

    @property
    def first_sentence(self) -> str:
        """The first sentence of the message, which gives the cause without the remedy."""
        return str(self).partition("\n")[0].partition(". ")[0]


class ProjectError(GeoAssetsError):
    """The project file or the arguments are wrong."""


class SourceError(GeoAssetsError):
    """A source, or a scene in it, cannot be used."""


class SceneChanged(SourceError):
    """A scene changed after it was hashed, so the pixels that were read cannot be used."""


class DatabaseError(GeoAssetsError):
    """The database cannot be installed, reached or used."""


class StoreError(GeoAssetsError):
    """The store or a publish target cannot be read or written."""


class BuildError(GeoAssetsError):
    """A layer could not be completed."""


class Superseded(GeoAssetsError):
    """Another run committed this work first, or a newer revision has replaced it."""


class LineageError(GeoAssetsError):
    """The lineage cannot answer a query, or cannot accept a record."""

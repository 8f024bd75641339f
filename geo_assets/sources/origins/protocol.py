"""Define `Origin`, the interface that each type of source implements."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Protocol

from geo_assets.project import Layer
from geo_assets.project.model import Choice
from geo_assets.sources.files import Product, SceneFiles
from geo_assets.sources.known_files import KnownFiles


class Origin(Protocol):
    """One type of source, such as a folder or a STAC catalog.

    An origin only finds files. The caller sorts the scenes, dates them, follows VRTs and refuses
    an empty source. A class that inherits from this one needs only `accepts` and `list`.

    `status` imports every origin, so an origin imports slow libraries inside its methods.
    """

    selects_by_file_name: bool = False
    """Whether the origin picks scenes by their suffixes, because nothing lists them explicitly.

    If so, the caller leaves out the archives that are not scenes, and looks for vector files when
    it finds no raster.
    """
    remedy_if_empty: str = "Mount it or put scenes there"
    """The advice that the error gives when the source has no scenes."""

    def accepts(self, layer: Layer) -> bool:
        """Return whether the layer's `source` setting names this type of source."""

    def list(self, layer: Layer, products: Iterable[Product]) -> list[SceneFiles]:
        """Return the scenes that the layer does not exclude, in any order, without opening them.

        Each scene needs a name that is unique in the source and does not change.

        Args:
            layer: The layer whose source is listed.
            products: The partitions of the source asset. Empty for any other type of source.

        Raises:
            OSError, RemoteError, SourceError: If any part of the source cannot be listed. A
                partial listing is never returned, because it would withdraw the missing scenes.
        """

    def list_for_reading(self, layer: Layer, products: Iterable[Product]) -> Sequence[SceneFiles]:
        """List the scenes for a caller that reads them next, and so finds their versions itself."""
        return self.list(layer, products)

    def propose(self, layer: Layer) -> Sequence[Choice]:
        """Return the settings that `init` needs before it can list the source."""
        return ()

    def poll(
        self, layer: Layer, products: Iterable[Product], known: KnownFiles
    ) -> Sequence[SceneFiles]:
        """List the scenes in order to notice a change, with fewer requests if that is possible."""
        return self.list(layer, products)

    def all_files(self, layer: Layer) -> Mapping[str, str]:
        """Return the location of every file in the source by its name, whether a scene or not.

        The report of unused files is made from this. Hidden and excluded files are left out.
        """
        return {}

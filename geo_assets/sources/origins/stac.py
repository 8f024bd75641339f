"""List the items of a STAC catalog as scenes. The package `sources.stac` reads the catalog."""

from collections.abc import Iterable, Sequence

from geo_assets.core.locations import is_web, shown
from geo_assets.project import Layer
from geo_assets.project.model import Choice
from geo_assets.sources.file_names import is_packed, is_raster, unsupported_format
from geo_assets.sources.file_rules import rules_for
from geo_assets.sources.files import Product, SceneFiles
from geo_assets.sources.known_files import KnownFiles
from geo_assets.sources.origins.protocol import Origin


class StacOrigin(Origin):
    """A STAC catalog, collection, item, list of items or API."""

    remedy_if_empty = "Add items to it or widen search"

    def accepts(self, layer: Layer) -> bool:
        """Accept a JSON file, and any URL that does not end in the name of a geodata file."""
        if not rules_for(layer).reads_stac:
            return False
        if is_web(layer.source):
            # The host is left out, because a domain such as ".xyz" looks like a file's suffix.
            path = shown(layer.source).partition("://")[2].partition("/")[2]
            return not (is_raster(path) or is_packed(path) or unsupported_format(path))
        return layer.source.lower().endswith((".json", ".geojson"))

    def list(self, layer: Layer, products: Iterable[Product]) -> list[SceneFiles]:
        from geo_assets.sources.stac.items import list_items  # It is slow to import.

        return list_items(layer)

    def propose(self, layer: Layer) -> Sequence[Choice]:
        from geo_assets.sources.stac.items import propose_settings

        return propose_settings(layer)

    def poll(
        self, layer: Layer, products: Iterable[Product], known: KnownFiles
    ) -> Sequence[SceneFiles]:
        from geo_assets.sources.stac.items import list_items

        return list_items(layer, known)

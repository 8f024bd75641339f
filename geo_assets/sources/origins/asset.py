"""List the partitions of a user's Dagster asset as scenes."""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from geo_assets.project import Layer
from geo_assets.sources.file_names import is_excluded
from geo_assets.sources.files import Product, SceneFiles
from geo_assets.sources.origins.file import list_file
from geo_assets.sources.origins.folder import LocalScenes
from geo_assets.sources.origins.protocol import Origin

_THREADS = 32


class AssetOrigin(Origin):
    """A source of the form `asset:KEY`. Each partition of that asset is one scene."""

    remedy_if_empty = "Materialize it"

    def accepts(self, layer: Layer) -> bool:
        return bool(layer.asset)

    def list(self, layer: Layer, products: Iterable[Product]) -> list[SceneFiles]:
        local, exclude = LocalScenes(), layer.settings.exclude
        included = [product for product in products if not is_excluded(product.name, exclude)]
        with ThreadPoolExecutor(_THREADS) as pool:
            return [*pool.map(lambda product: _scene_of(product, layer, local), included)]


def _scene_of(product: Product, layer: Layer, local: LocalScenes) -> SceneFiles:
    """List a partition's file, and give it the name and times that the ledger has recorded."""
    files = list_file(product.location, layer.s3, local)
    if product.dataset:  # The file is an object in the store, so its digest is already known.
        files = replace(files, rasters=(replace(files.rasters[0], sha256=product.sha256),))
    return replace(
        files,
        name=product.name,
        modified_at=product.modified_at,
        written_at=product.recorded_at,
        acquired_at=product.acquired_at,
        dataset=product.dataset,
    )

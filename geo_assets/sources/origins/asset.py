"""The partitions of an asset as scenes."""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from geo_assets.project import Layer
from geo_assets.sources.file_names import is_excluded
from geo_assets.sources.files import Product, SceneFiles
from geo_assets.sources.origins.file import list_file
from geo_assets.sources.origins.folder import LocalScenes

_THREADS = 32


def list_products(layer: Layer, products: Iterable[Product]) -> list[SceneFiles]:
    local = LocalScenes()

    def scene(product: Product) -> SceneFiles:
        files = list_file(product.location, layer.s3, local)
        if product.dataset:  # An object in the store, whose digest is known.
            files = replace(files, rasters=(replace(files.rasters[0], sha256=product.sha256),))
        return replace(
            files,
            name=product.name,
            modified_at=product.modified_at,
            written_at=product.recorded_at,
            acquired_at=product.acquired_at,
            dataset=product.dataset,
        )

    wanted = [one for one in products if not is_excluded(one.name, layer.settings.exclude)]
    with ThreadPoolExecutor(_THREADS) as pool:
        return list(pool.map(scene, wanted))

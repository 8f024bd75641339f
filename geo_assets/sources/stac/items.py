"""Turn the items of a STAC catalog into scenes, by choosing their assets and locating the files."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime

from geo_assets.core.errors import SourceError
from geo_assets.core.locations import is_remote, shown
from geo_assets.project import Layer
from geo_assets.project.model import Choice
from geo_assets.sources.file_names import is_excluded
from geo_assets.sources.files import SceneFiles
from geo_assets.sources.known_files import KnownFiles
from geo_assets.sources.origins.file import list_file
from geo_assets.sources.origins.folder import LocalScenes
from geo_assets.sources.stac.assets import choose_assets, propose_assets
from geo_assets.sources.stac.catalog import read_items
from geo_assets.sources.stac.declared_bands import declared_bands
from geo_assets.sources.stac.item import Item
from geo_assets.sources.stac.links import CatalogError, resolve
from geo_assets.sources.stac.signing import signer_of

_THREADS = 32
_SHA256_MULTIHASH = re.compile(r"1220([0-9a-f]{64})")


def list_items(layer: Layer, known: KnownFiles | None = None) -> list[SceneFiles]:
    """Return a scene for every item that is not excluded, or raise SourceError.

    Args:
        known: What a poll may assume about remote assets. By default each one is asked for.
    """
    with _naming_catalog(layer):
        return _list_items(layer, known)


def propose_settings(layer: Layer) -> list[Choice]:
    """Choose the assets and the mask that suit the catalog's first item, or raise SourceError."""
    with _naming_catalog(layer):
        return [choice for item in read_items(layer, limit=1) for choice in propose_assets(item)]


@contextmanager
def _naming_catalog(layer: Layer) -> Iterator[None]:
    try:
        yield
    except CatalogError as error:
        remedy = f"Try later, or correct the catalog or source under [layers.{layer.name}]."
        raise SourceError(
            f"{shown(layer.source)} cannot be read as STAC: {error}. Nothing was withdrawn.\n"
            f"{error.remedy or remedy}"
        ) from None


def _list_items(layer: Layer, known: KnownFiles | None) -> list[SceneFiles]:
    sign, local = signer_of(layer), LocalScenes()
    items = _by_name(read_items(layer), layer)
    chosen = {name: choose_assets(item, layer) for name, item in items.items()}
    assumed = known.assume(_remote_assets(items.values(), layer)) if known else {}

    def list_asset(item: Item, key: str) -> SceneFiles:
        """Describe the file of one asset.

        The version comes from the file itself, because the item may be updated before or after it.
        """
        asset = item.assets[key]
        bands = declared_bands(item.id, key, asset, item.properties)
        location = resolve(asset.get("href"), item.base, layer.s3)
        files = assumed.get(shown(location)) or list_file(sign(location), layer.s3, local)
        checksum = _SHA256_MULTIHASH.fullmatch(str(asset.get("file:checksum")).lower())
        raster = replace(files.rasters[0], sha256=checksum and checksum[1], bands=bands)
        return replace(files, rasters=(raster,))

    def scene(name: str) -> SceneFiles:
        item, (keys, are_operands) = items[name], chosen[name]
        listed = {key: list_asset(item, key) for key in dict.fromkeys(keys)}
        return replace(
            _scene(name, item, [listed[key] for key in keys]),
            assets=tuple(keys) if are_operands else (),
            cloud_cover=_cloud_cover(item) if layer.settings.order == "clearest" else None,
        )

    pool = ThreadPoolExecutor(_THREADS)
    try:
        return list(pool.map(scene, items))
    finally:
        pool.shutdown(cancel_futures=True)


def _remote_assets(items: Iterable[Item], layer: Layer) -> dict[str, datetime | None]:
    """Return when the item of each chosen remote asset was updated, by the asset's location."""
    return {
        location: item.time("updated", "created")
        for item in items
        for location in _locations(item, layer)
        if is_remote(location)
    }


def _by_name(listed: list[Item], layer: Layer) -> dict[str, Item]:
    """Return the items by scene name, without duplicates and excluded items.

    A scene's name is the item's id. If two collections share an id, the name is "ID (COLLECTION)".
    """
    items: dict[tuple[str, str | None], Item] = {}
    for item in listed:
        if is_excluded(item.id, layer.settings.exclude):
            continue
        first = items.setdefault((item.id, item.collection), item)
        if first is not item and _locations(first, layer) != _locations(item, layer):
            locations = " and ".join(dict.fromkeys([first.uri, item.uri]))
            raise CatalogError(
                f"two items with different assets have the id {item.id}, in {locations}",
                "Give each its own id or collection, or exclude that id.",
            )
    id_counts = Counter(item_id for item_id, _ in items)
    return {
        item_id if id_counts[item_id] == 1 else f"{item_id} ({collection})": item
        for (item_id, collection), item in items.items()
    }


def _locations(item: Item, layer: Layer) -> list[str]:
    """Return the locations of an item's chosen assets, without any signatures."""
    hrefs = (item.assets[key].get("href") for key in choose_assets(item, layer).keys)
    return [shown(resolve(href, item.base, layer.s3)) for href in hrefs]


def _scene(name: str, item: Item, bands: list[SceneFiles]) -> SceneFiles:
    """Combine the files of an item's chosen assets into one scene."""
    return SceneFiles(
        name,
        rasters=tuple(band.rasters[0] for band in bands),
        sidecars=tuple(sidecar for band in bands for sidecar in band.sidecars),
        modified_at=item.time("updated", "created") or max(band.modified_at for band in bands),
        written_at=max(band.written_at for band in bands),
        acquired_at=item.time("datetime", "start_datetime"),
        item=item.uri,
    )


def _cloud_cover(item: Item) -> float | None:
    cover = item.properties.get("eo:cloud_cover")
    return float(cover) if isinstance(cover, int | float) and 0 <= cover <= 100 else None

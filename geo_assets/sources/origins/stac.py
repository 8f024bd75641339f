"""STAC items as scenes."""

import re
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import UTC, datetime

import pystac

from geo_assets.errors import SourceError
from geo_assets.locations import is_remote, is_web, location_of, shown, uri_of
from geo_assets.project import Layer
from geo_assets.sources.files import SceneFiles
from geo_assets.sources.origins.catalog import read_items
from geo_assets.sources.origins.declared_bands import declared_bands
from geo_assets.sources.origins.file import list_file
from geo_assets.sources.origins.folder import LocalScenes
from geo_assets.sources.origins.names import is_excluded, is_raster

_THREADS = 32
_SHA256_MULTIHASH = re.compile(r"1220([0-9a-f]{64})")


def list_items(layer: Layer) -> list[SceneFiles]:
    """Named by their ids, and by their collections too where two share an id."""
    items = {(item.id, item.collection_id): item for item in read_items(layer)}
    sharing = Counter(id_ for id_, _ in items)
    named = {
        id_ if sharing[id_] == 1 else f"{id_} ({collection})": item
        for (id_, collection), item in items.items()
        if not is_excluded(id_, layer.settings.exclude)
    }
    assets = {name: _chosen_assets(item, layer) for name, item in named.items()}
    local = LocalScenes()

    def scene(name: str) -> SceneFiles:
        item = named[name]
        return _scene(item, [_listed(name, item, key, layer, local) for key in assets[name]])

    pool = ThreadPoolExecutor(_THREADS)
    try:
        return list(pool.map(scene, named))
    finally:
        pool.shutdown(cancel_futures=True)


def _chosen_assets(item: pystac.Item, layer: Layer) -> list[str]:
    rasters = [
        key
        for key, asset in item.assets.items()
        if is_raster(shown(asset.href)) or (asset.media_type or "").startswith("image/")
        if not {"thumbnail", "overview"} & {key, *(asset.roles or ())}
    ]
    keys = layer.settings.asset or (["visual"] if "visual" in rasters else rasters)
    if set(keys) <= set(item.assets) and (layer.settings.asset or len(keys) == 1):
        return keys
    absent = [key for key in keys if key not in item.assets]
    fault = f"has no asset {absent[0]!r}" if absent else f"has {len(keys)} rasters"
    raise SourceError(
        f"Item {item.id} {fault}; its assets are {', '.join(item.assets)}. Nothing was changed.\n"
        f'Set asset = "NAME", or a list with one for each band, under [layers.{layer.name}]; '
        "or exclude the item."
    )


def _listed(name: str, item: pystac.Item, key: str, layer: Layer, local: LocalScenes) -> SceneFiles:
    """The file itself is asked for its version: an item may lag behind it, or run ahead."""
    asset = item.assets[key]
    bands = declared_bands(item.id, key, asset.extra_fields, item.properties)
    href = asset.href if is_remote(asset.href) else asset.get_absolute_href() or asset.href
    if is_web(layer.source) and not is_remote(href):
        raise SourceError(
            f"Item {name} is on the web, but its asset {shown(href)} is not; a catalog may not "
            "name this machine's files.\nCorrect the item, or use a local copy of the catalog."
        )
    files = replace(list_file(location_of(href), layer.s3, local), name=name)
    checksum = _SHA256_MULTIHASH.fullmatch(str(asset.extra_fields.get("file:checksum")).lower())
    raster = replace(files.rasters[0], sha256=checksum and checksum[1], bands=bands)
    return replace(files, rasters=(raster,))


def _scene(item: pystac.Item, bands: list[SceneFiles]) -> SceneFiles:
    return SceneFiles(
        bands[0].name,
        rasters=tuple(band.rasters[0] for band in bands),
        sidecars=tuple(sidecar for band in bands for sidecar in band.sidecars),
        modified_at=_time(item, "updated", "created") or max(band.modified_at for band in bands),
        written_at=max(band.written_at for band in bands),
        acquired_at=_time(item, "datetime", "start_datetime"),
        item=uri_of(item.self_href),
    )


def _time(item: pystac.Item, *keys: str) -> datetime | None:
    text = next((item.properties[key] for key in keys if item.properties.get(key)), None)
    try:
        moment = text and pystac.utils.str_to_datetime(text)
    except (ValueError, TypeError, AttributeError):
        raise SourceError(
            f"Item {item.id} has {text!r} for its {keys[0]}.\n"
            "Write it as 2026-08-06T22:00:00Z, or exclude the item."
        ) from None
    return moment.replace(tzinfo=moment.tzinfo or UTC) if moment else None

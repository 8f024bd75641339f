"""The scenes of a layer's source, without opening any."""

from collections.abc import Collection, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime
from itertools import compress
from pathlib import Path
from typing import TypeVar

from geo_assets.core.errors import SceneChanged, SourceError
from geo_assets.core.formats import KindName
from geo_assets.core.keys import canonical_json, sha256
from geo_assets.core.locations import is_remote, is_s3, is_web, shown
from geo_assets.project import Layer, ResolvedLayer
from geo_assets.project.model import Choice
from geo_assets.sources.acquisition import time_in_name
from geo_assets.sources.file_names import is_packed, is_raster, is_vector, is_zip, unreadable_kind
from geo_assets.sources.files import Product, SceneFiles
from geo_assets.sources.origins.folder import list_folder
from geo_assets.sources.unused import unused_geodata
from geo_assets.sources.vrt import is_vrt

AnyLayer = TypeVar("AnyLayer", bound=Layer)

_THREADS = 16


def list_scenes(
    layer: Layer, products: Iterable[Product] = (), *, may_be_empty: bool = False
) -> list[SceneFiles]:
    """By name. An empty source is refused, as it may be unmounted.

    `products` are what the asset holds, if the source is one.
    """
    if not layer.asset and not Path(layer.source).is_dir():
        _refuse_unreadable(shown(layer.source))
    try:
        local = not (layer.asset or is_remote(layer.source) or is_stac(layer))
        scenes = list_folder(layer) if local else _list_elsewhere(layer, products)
        listed_by_name = not (layer.asset or is_stac(layer))
        if (
            listed_by_name
            and layer.settings.kind != "vector"
            and any(is_zip(s.rasters[0].name) for s in scenes)
        ):
            scenes = _without_other_zips(layer, scenes)
        if not scenes and layer.settings.kind is None and listed_by_name:
            scenes = list_scenes(as_vector(layer), may_be_empty=True)
        if any(is_vrt(file.location) for scene in scenes for file in scene.rasters):
            scenes = _with_members(layer, scenes)
    except OSError as error:
        raise SourceError(
            f"{error.filename} cannot be read: {error.strerror}. Nothing was withdrawn.\n"
            f"Mount or restore it, or correct source under [layers.{layer.name}]."
        ) from error
    if not scenes and not may_be_empty:
        for name in unused_geodata(layer, (), "raster") if listed_by_name else ():
            _refuse_unreadable(f"{shown(layer.source)} holds no scenes, and {name}")
        remedy = "Materialize it" if layer.asset else "Mount it or put scenes there"
        raise SourceError(
            f"{shown(layer.source)} holds no scenes. Nothing was withdrawn.\n"
            f"{remedy}, or correct source and exclude under [layers.{layer.name}]."
        )
    return sorted((_dated(files, layer) for files in scenes), key=lambda files: files.name)


def as_vector(layer: AnyLayer) -> AnyLayer:
    return layer.with_choices(Choice("format", "mvt", "vector tiles"))


def as_kind(layer: AnyLayer, kind: KindName) -> AnyLayer:
    """Give the layer that kind, if its settings leave the kind open."""
    return as_vector(layer) if kind == "vector" and not layer.settings.kind else layer


def as_listed(layer: AnyLayer, listing: list[SceneFiles]) -> AnyLayer:
    """A layer whose settings leave its kind open is of vectors if its source has nothing else."""
    if layer.settings.kind or not all(is_vector(files.rasters[0].name) for files in listing):
        return layer
    zips = [files for files in listing if is_zip(files.rasters[0].name)]
    return layer if zips and _without_other_zips(layer, zips) else as_vector(layer)


def is_stac(layer: Layer) -> bool:
    source = layer.source
    if layer.settings.kind == "vector":
        return False
    if is_web(source):
        return not (is_raster(shown(source)) or is_packed(shown(source)))
    return source.lower().endswith((".json", ".geojson"))


def settled(layer: Layer, listing: list[SceneFiles], known: Collection[str]) -> list[SceneFiles]:
    """Without the new scenes that may still be arriving, so that a busy feed holds up no others.

    Raises SceneChanged if one may be replacing a known scene, whose old bytes are then gone.
    """
    now = datetime.now(UTC)
    young = {one.name for one in listing if abs(now - one.written_at) < layer.settings.settle}
    rest = [files for files in listing if files.name not in young]
    if young and not (rest and young.isdisjoint(known)):
        raise SceneChanged(
            f"{min(young)} may still be arriving.\n"
            f"It is taken once it has been left alone for {layer.settings.settle}."
        )
    return rest


def fingerprint(layer: ResolvedLayer, listing: Iterable[SceneFiles]) -> bytes:
    """While this stays the same, a survey would find nothing new."""
    chosen = layer.settings.model_dump(include={"zoom", "block_zoom", "order"})
    settings = [layer.recipe.settings(), chosen, layer.settings.style is None]
    files = [
        (
            one.name,
            one.label,
            one.signature,
            f"{one.modified_at.timestamp()} {one.acquired_at} {one.dataset}",
        )
        for one in listing
    ]
    return sha256(canonical_json([settings, sorted(files)]))


def _refuse_unreadable(subject: str) -> None:
    """Raise SourceError if the text ends in the name of a kind of file that no layer reads."""
    if kind := unreadable_kind(subject):
        raise SourceError(
            f"{subject} is {kind}, which cannot be a source. Nothing was withdrawn.\n"
            "Convert it to GeoTIFF with `gdal_translate`, or to GeoPackage with `ogr2ogr`."
        )


def _dated(files: SceneFiles, layer: Layer) -> SceneFiles:
    if files.acquired_at or not (pattern := layer.settings.acquired):
        return files
    if moment := time_in_name(files.name, pattern):
        return replace(files, acquired_at=moment)
    raise SourceError(
        f"{files.label} has no time like {pattern} in its name. Nothing was changed.\n"
        f"Rename or exclude it, or correct acquired under [layers.{layer.name}]."
    )


def _list_elsewhere(layer: Layer, products: Iterable[Product]) -> list[SceneFiles]:
    """Kept apart, since a folder has no need of these slow imports."""
    from geo_assets.sources.origins.bucket import list_bucket
    from geo_assets.sources.origins.file import list_file

    with _failing_as_a_source():
        if layer.asset:
            from geo_assets.sources.origins.asset import list_products

            return list_products(layer, products)
        if is_stac(layer):
            from geo_assets.sources.stac.items import list_items

            return list_items(layer)
        if is_s3(layer.source):
            return list_bucket(layer)
        return [list_file(layer.source, layer.s3)]


def _without_other_zips(layer: Layer, scenes: list[SceneFiles]) -> list[SceneFiles]:
    """Leave out the zips that hold no raster, such as a zipped index of the sheets."""
    from geo_assets.sources.packed import holds_raster

    def is_scene(files: SceneFiles) -> bool:
        return not is_zip(files.rasters[0].name) or holds_raster(files.rasters[0], layer.s3)

    with _failing_as_a_source(), ThreadPoolExecutor(_THREADS) as pool:
        return list(compress(scenes, pool.map(is_scene, scenes)))


def _with_members(layer: Layer, scenes: list[SceneFiles]) -> list[SceneFiles]:
    from geo_assets.sources.vrt_members import with_members

    with _failing_as_a_source():
        return with_members(scenes, layer.s3)


@contextmanager
def _failing_as_a_source() -> Iterator[None]:
    from geo_assets.storage.remote.failures import RemoteError

    try:
        yield
    except RemoteError as error:
        raise SourceError(str(error).replace("\n", " Nothing was withdrawn.\n", 1)) from None

"""List the scenes of a layer's source without opening them, and fingerprint that listing.

An `Origin` finds the files. This module does the steps that are the same for every origin.
"""

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from typing import NoReturn, TypeVar

from geo_assets.core.errors import SceneChanged, SourceError
from geo_assets.core.formats import KindName
from geo_assets.core.keys import canonical_json, sha256
from geo_assets.core.locations import shown
from geo_assets.project import Layer, ResolvedLayer
from geo_assets.sources.acquisition import time_in_name
from geo_assets.sources.file_names import (
    is_csv,
    is_packed,
    is_vector,
    is_zip,
    refuse_unsupported_format,
)
from geo_assets.sources.file_rules import FILE_RULES, rules_for
from geo_assets.sources.files import Product, SceneFiles
from geo_assets.sources.known_files import KnownFiles
from geo_assets.sources.origins.table import origin_of
from geo_assets.sources.unused import unused_geodata
from geo_assets.sources.vrt import is_vrt

AnyLayer = TypeVar("AnyLayer", bound=Layer)


def list_scenes(
    layer: Layer,
    products: Iterable[Product] = (),
    *,
    may_be_empty: bool = False,
    known: KnownFiles | None = None,
    for_reading: bool = False,
) -> list[SceneFiles]:
    """Return the scenes of the layer's source, sorted by name.

    Args:
        layer: The layer. If its settings do not decide its kind and the source holds no raster,
            the vector files are listed.
        products: The partitions of the source, if the source is an asset.
        may_be_empty: Return an empty list for a source that has no scenes. By default such a
            source is refused, because it may be a disk that is not mounted.
        known: What a poll may assume about the files. Such a listing must not be ingested.
        for_reading: Leave out the digests of tables, because the caller reads them next.

    Raises:
        SourceError: If the source is empty, or any part of it cannot be listed.
    """
    if sublayers := layer.sublayers:
        list_part = partial(list_scenes, may_be_empty=may_be_empty, for_reading=for_reading)
        return [
            replace(files, name=f"{name}/{files.name}")
            for name, part in sorted(sublayers.items())
            for files in list_part(part, known=known and known.of_sublayer(name))
        ]
    with _as_listing_errors(layer):
        scenes = _find_scenes(layer, products, known, for_reading)
        if any(is_vrt(file.location) for scene in scenes for file in scene.rasters):
            from geo_assets.sources.vrt_members import with_members  # It is slow to import.

            scenes = with_members(scenes, layer.s3)
        if not scenes and not may_be_empty:
            _refuse_empty_source(layer)
    _refuse_equal_names(scenes, layer)
    dated = (_with_time_from_name(files, layer) for files in scenes)
    return sorted(dated, key=lambda files: files.name)


def with_proposed_files(layer: AnyLayer) -> AnyLayer:
    """Return the layer with any settings that choose among a scene's files, such as its assets."""
    with _as_listing_errors(layer):
        choices = origin_of(layer).propose(layer)
    return layer.with_choices(*choices) if choices else layer


def as_vector(layer: AnyLayer) -> AnyLayer:
    """Return a copy of the layer that makes vector tiles."""
    return layer.with_choices(*FILE_RULES["vector"].choices)


def as_kind(layer: AnyLayer, kind: KindName) -> AnyLayer:
    """Return the layer with that kind, unless its settings already decide its kind."""
    choices = FILE_RULES[kind].choices
    return layer.with_choices(*choices) if choices and not layer.settings.kind else layer


def as_listed(layer: AnyLayer, listing: list[SceneFiles]) -> AnyLayer:
    """Return the layer with the kind that its scenes have, unless its settings decide its kind.

    The layer becomes a vector layer if every scene is a vector file, or a zip without a raster.
    """
    files = [scene.rasters[0] for scene in listing]
    if layer.settings.kind or not all(is_vector(file.name) for file in files):
        return layer
    if zips := [file for file in files if is_zip(file.name)]:
        from geo_assets.sources.zips import any_holds_raster  # It is slow to import.

        with _as_listing_errors(layer):
            if any_holds_raster(zips, layer.s3):
                return layer
    return as_vector(layer)


def settled(layer: Layer, listing: list[SceneFiles], known: Collection[str]) -> list[SceneFiles]:
    """Return the listing without the new scenes that may still be arriving.

    A scene may be arriving if it was written within the layer's `settle` time. Leaving it out lets
    the other scenes be built while a feed keeps delivering.

    Args:
        known: The names of the scenes in the layer's newest revision.

    Raises:
        SceneChanged: If every scene may be arriving, or if a known scene may be. A known scene
            cannot be left out, since that would withdraw it, and its old bytes are gone.
    """
    now, settle = datetime.now(UTC), layer.settings.settle
    arriving = {files.name for files in listing if abs(now - files.written_at) < settle}
    complete = [files for files in listing if files.name not in arriving]
    if arriving and not (complete and arriving.isdisjoint(known)):
        raise SceneChanged(
            f"{min(arriving)} may still be arriving.\n"
            f"It will be used once it has not changed for {settle}."
        )
    return complete


def fingerprint(layer: ResolvedLayer, listing: Iterable[SceneFiles]) -> bytes:
    """Return a digest of the layer's settings and of the names, versions and times of its files.

    While the fingerprint stays the same, hashing and inspecting the scenes would find no change.
    """
    layout_settings = layer.settings.model_dump(include={"zoom", "block_zoom", "order"})
    settings: list[object] = [
        layer.recipe.settings(),
        layout_settings,
        layer.settings.style is None,
    ]
    if references := [digest.hex() for digest in layer.scene_references.values()]:
        settings += [references, layer.settings.cutline_column]
    if redact := layer.settings.redact:
        settings.append(redact.model_dump(exclude={"file"}))
    return sha256(canonical_json([settings, sorted(map(listed_as, listing))]))


def listed_as(files: SceneFiles) -> tuple[str, ...]:
    """Return everything about a scene's files that the fingerprint covers."""
    # A table has no time of its own. Its `modified_at` is when it was read.
    modified_at = "" if files.activity else files.modified_at.timestamp()
    times = f"{modified_at} {files.acquired_at} {files.dataset}"
    cloud = () if files.cloud_cover is None else (str(files.cloud_cover),)
    return files.name, files.label, files.signature, times, *cloud, *files.assets


def _find_scenes(
    layer: Layer, products: Iterable[Product], known: KnownFiles | None, for_reading: bool
) -> list[SceneFiles]:
    """Ask the layer's origin for its scenes, and leave out the archives that are not scenes."""
    origin = origin_of(layer)
    find = origin.list_for_reading if for_reading else origin.list
    scenes = list(origin.poll(layer, products, known)) if known else list(find(layer, products))
    if not origin.selects_by_file_name:
        return scenes
    if rules_for(layer).skips_other_archives and any(is_packed(files.name) for files in scenes):
        from geo_assets.sources.zips import without_other_archives  # It is slow to import.

        scenes = without_other_archives(scenes, layer.s3)
    if not scenes and layer.settings.kind is None:
        return _find_scenes(as_vector(layer), products, known, for_reading)
    return scenes


def _refuse_empty_source(layer: Layer) -> NoReturn:
    """Raise SourceError. If the source holds geodata in an unsupported format, name that file."""
    source = shown(layer.source)
    for name in unused_geodata(layer, (), layer.settings.assumed_kind):
        refuse_unsupported_format(name, f"{source} holds no scenes, and ")
        if is_csv(name):
            raise SourceError(
                f"{source} holds no scenes, and {name} is a table. Nothing was withdrawn.\n"
                f"To read its rows, name their columns with xy or wkt under [layers.{layer.name}]."
            )
    raise SourceError(
        f"{source} holds no scenes. Nothing was withdrawn.\n{origin_of(layer).remedy_if_empty}, "
        f"or correct source and exclude under [layers.{layer.name}]."
    )


def _refuse_equal_names(scenes: list[SceneFiles], layer: Layer) -> None:
    """Raise SourceError if two scenes have one name, because a name identifies a scene."""
    by_name: dict[str, SceneFiles] = {}
    for files in scenes:
        if (first := by_name.setdefault(files.name, files)) is not files:
            raise SourceError(
                f"{first.label} and {files.label} both have the name {files.name} in layer "
                f"{layer.name}. Nothing was changed.\nRename one of them, or remove it."
            )


def _with_time_from_name(files: SceneFiles, layer: Layer) -> SceneFiles:
    """Read the acquisition time from the scene's name, if it has none and `acquired` is set."""
    if files.acquired_at or not (pattern := layer.settings.acquired) or files.activity:
        return files
    if acquired_at := time_in_name(files.name, pattern):
        return replace(files, acquired_at=acquired_at)
    raise SourceError(
        f"{files.label} has no time like {pattern} in its name. Nothing was changed.\n"
        f"Rename or exclude it, or correct acquired under [layers.{layer.name}]."
    )


@contextmanager
def _as_listing_errors(layer: Layer) -> Iterator[None]:
    """Raise SourceError in place of a failed read or request, and say that no scene was lost."""
    try:
        yield
    except OSError as error:
        raise SourceError(
            f"{error.filename or shown(layer.source)} cannot be read: {error.strerror}. "
            "Nothing was withdrawn.\n"
            f"Mount or restore it, or correct source under [layers.{layer.name}]."
        ) from error
    except Exception as error:
        # This import is slow, and a listing that succeeds does not need it.
        from geo_assets.storage.remote.failures import RemoteError

        if not isinstance(error, RemoteError):
            raise
        raise SourceError(str(error).replace("\n", " Nothing was withdrawn.\n", 1)) from None

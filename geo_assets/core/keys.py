"""Recipes, and the digests that decide which tiles are stale.

Changing how any of these digests is computed rebuilds every user's tiles.
"""

import hashlib
import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

from geo_assets.core.collars import Collar
from geo_assets.core.formats import FORMATS, Format, KindName
from geo_assets.core.grid import WEB_MERCATOR, Grid, Matrices, Tile
from geo_assets.core.masks import SceneMask
from geo_assets.core.matrix_sets import named_matrices
from geo_assets.core.periods import PeriodUnit
from geo_assets.core.styles import Rgb, Style, style_settings

RASTER_RENDERER = 6
"""Raise this with any change to the code that alters a raster tile's bytes."""
VECTOR_RENDERER = 6
"""Raise this with any change to the code that alters a vector tile's bytes."""
RENDERERS: dict[KindName, int] = {"raster": RASTER_RENDERER, "vector": VECTOR_RENDERER}

Resampling = Literal["nearest", "bilinear", "cubic"]
Composite = Literal["top", "median", "mean", "max", "min"]


class Recipe(BaseModel):
    """Everything that decides a tile's bytes, apart from the scenes."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    version: str = "1"
    style: Style = Rgb()
    format: Format = "png"
    quality: int | None = None
    """The encoder's quality, or None for a lossless format."""
    background: str | None = None
    resampling: Resampling = "bilinear"
    crs: str | None = None
    nodata: float | Literal["none"] | None = None
    scale: float | None = None
    offset: float | None = None
    bands: tuple[int, ...] | None = None
    variable: str | None = None
    mask: SceneMask | None = None
    composite: Composite | None = None
    """The compositing rule, or None for `top`."""
    collar: Collar | None = None
    feather: float | None = None
    """The distance over which overlapping scenes are blended, in metres on the ground."""
    expression: str | None = None
    expression_ranks: bool | None = None
    """True if the expression only chooses the scene, whose colours are then drawn."""
    period: PeriodUnit | None = None
    """If this is set, the layer has no tiles of its own. The recipes of its periods lack it."""
    grid: str = WEB_MERCATOR
    matrices: Matrices | None = None
    """The matrices of a grid that came from a file, so that a release does not need the file."""
    tile_size: int = 256
    references: dict[str, str] | None = None
    """The digest of each file that the settings name and that affects every tile, by its kind."""
    name: str | None = None
    """The name that a vector layer has inside its tiles. Raster layers leave it unset, as they do
    the fields up to `renderer`.
    """
    key: str | None = None
    properties: tuple[str, ...] | None = None
    encoding: str | None = None
    source_layer: str | None = None
    property_zooms: dict[str, int] | None = None
    """The zoom from which a property is in the tiles, for those that are not at every zoom."""
    where: tuple[tuple[int, str], ...] | None = None
    table: str | None = None
    sql: str | None = None
    geometry: str | None = None
    xy: tuple[str, ...] | None = None
    wkt: str | None = None
    decimal: str | None = None
    gzip: bool | None = None
    sublayers: "tuple[Recipe, ...] | None" = None
    zooms: tuple[int, ...] | None = None
    """The first and the last zoom of a sublayer."""
    renderer: int = RASTER_RENDERER
    libraries: str | None = None
    """A digest of a fixed sample as the installed libraries render it. Ingestion sets it."""

    def settings(self) -> dict[str, Any]:
        """Return the settings that are set. A new optional setting thus changes no old digest."""
        chosen = self.model_dump(mode="json", exclude_none=True, exclude={"style"})
        if not FORMATS[self.format].is_image:
            del chosen["resampling"], chosen["tile_size"]
        if self.sublayers:
            chosen["sublayers"] = [sublayer.settings() for sublayer in self.sublayers]
        return chosen if self.style == Rgb() else {**chosen, "style": style_settings(self.style)}

    @classmethod
    def from_settings(cls, settings: Mapping[str, Any]) -> "Recipe":
        return cls.model_validate(settings)

    def without_libraries(self) -> "Recipe":
        """Return the recipe as the project file gives it, without the digest of the libraries."""
        return self.model_copy(update={"libraries": None})

    def digest(self) -> bytes:
        """Return the recipe version, which is the SHA-256 of the settings."""
        return sha256(canonical_json(self.settings()))

    @property
    def parts(self) -> "tuple[Recipe, ...]":
        """The recipe of each layer inside a vector tile."""
        return self.sublayers or (self,)

    def reading_digest(self) -> bytes:
        """Return a digest of the settings that decide which features a vector source gives."""
        unrelated = dict.fromkeys(["property_zooms", "zooms", "gzip", "libraries"])
        return self.model_copy(update=unrelated).digest()

    def hidden_at(self, zoom: int) -> list[str]:
        """Return the properties that a vector tile of this zoom leaves out."""
        return sorted(name for name, first in (self.property_zooms or {}).items() if first > zoom)

    @property
    def extension(self) -> str:
        return FORMATS[self.format].extension

    @property
    def kind(self) -> KindName:
        return FORMATS[self.format].kind

    @property
    def style_name(self) -> str:
        """The kind of the style, or the kind of the layer if its tiles are not images."""
        return self.style.kind if FORMATS[self.format].is_image else self.kind

    @property
    def has_current_renderer(self) -> bool:
        return self.renderer == RENDERERS[self.kind]

    @property
    def records_gaps(self) -> bool:
        """Whether every top-zoom tile records where its scenes were masked or had no data."""
        return bool(self.mask or self.composite)

    def load_grid(self) -> Grid:
        return Grid(self.grid, self.matrices or named_matrices(self.grid), self.tile_size)


def sha256(data: bytes) -> bytes:
    return hashlib.sha256(data).digest()


def canonical_json(value: object) -> bytes:
    """Encode a value as JSON that is the same on every machine."""
    return json.dumps(value, sort_keys=True, separators=(",", ":"), allow_nan=False).encode()


def scene_digest(rasters: Sequence[bytes], sidecars: Iterable[tuple[str, bytes]]) -> bytes:
    """Combine the digests of a scene's files. For a single file, this is the file's SHA-256."""
    raster = rasters[0] if len(rasters) == 1 else sha256(b"".join([b"bands", *rasters]))
    # The digest covers a sidecar's suffix, which decides how it is read, but not its whole name.
    others = sorted(sha256(suffix.encode() + digest) for suffix, digest in sidecars)
    return sha256(b"".join([b"scene", raster, *others])) if others else raster


def top_source_digest(scenes: Iterable[bytes]) -> bytes:
    """Combine the digests of the scenes that touch a top-zoom tile, from the bottom scene up.

    A scene's digest also covers its balance, and the part of its cutline that is near the tile.
    """
    return sha256(b"".join([b"top", *scenes]))


def overview_source_digest(children: Iterable[bytes | None]) -> bytes:
    """Combine the work keys of a tile's four children. A child that does not exist is None."""
    return sha256(b"".join([b"overview", *(key or bytes(32) for key in children)]))


def vector_source_digest(features: Iterable[bytes], *, exact: bool) -> bytes:
    """Hash the concatenated digests of the features that touch a tile, in their fixed order.

    `exact` says that the tile is of the top zoom, where shapes are not simplified.
    """
    digest = hashlib.sha256(b"exact features" if exact else b"features")
    for piece in features:
        digest.update(piece)
    return digest.digest()


def work_key(grid: str, tile: Tile, source_digest: bytes, recipe_version: bytes) -> bytes:
    """Return the key that identifies a tile's bytes: equal keys always give equal bytes."""
    return sha256(f"{grid}/{tile}/".encode() + source_digest + recipe_version)

"""What inspecting a scene finds, so that planning need not open it."""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import Any, Literal, NamedTuple

from pydantic import TypeAdapter

from geo_assets.core.formats import KindName

Depth = Literal["8-bit", "integer", "real"]


@dataclass(frozen=True, slots=True)
class Bands:
    """Which bands make the picture, and what says that a pixel is valid."""

    colour: tuple[int, ...]
    dtype: str
    """One that holds any of them."""
    depth: Depth
    """Of their values, once scaled."""
    scales: tuple[float, ...]
    offsets: tuple[float, ...]
    palette: bool = False
    """Whether the colours are those of the file's palette."""
    alpha: int | None = None
    opaque: int = 255
    """The alpha of a pixel that hides all below."""
    nodata: tuple[float, ...] | None = None
    """One value for each colour band."""
    masked: bool = False

    @property
    def channels(self) -> int:
        return 3 if self.palette else len(self.colour)


@dataclass(frozen=True, slots=True, kw_only=True)
class SceneInfo:
    """What is known of any scene without opening it."""

    media_type: str
    srid: int | None
    extent: str
    """Hex WKB of the ground covered, in longitude and latitude."""
    footprint: str
    """Hex WKB of the ground covered, in the grid's CRS. A cutline may leave it empty."""
    ground_size: float = 1
    """Of a typical pixel, in metres."""
    acquired: str | None = None
    """The time in its tags, in ISO 8601."""
    crs: str = ""
    """Empty for a vector file that format version 1 recorded."""
    transformation: str | None = None
    """A digest of the datum transformations that PROJ had for its CRS, if it needs any."""

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @staticmethod
    def from_json(text: str, kind: KindName) -> "SceneInfo":
        return _ADAPTERS[kind].validate_json(text)


@dataclass(frozen=True, slots=True, kw_only=True)
class RasterInfo(SceneInfo):
    """What rendering and planning need to know of a raster."""

    width: int
    height: int
    crs: str
    transform: tuple[float, ...]
    """The six affine coefficients from pixels to the CRS."""
    control_points: tuple[tuple[float, ...], ...]
    """Each is a column, a row, x and y. If there are any, they take the transform's place."""
    striped: bool
    bands: Bands
    pixel_size: float
    """Of a typical pixel, in the grid's units."""
    largest_pixel: float
    decoders: tuple[tuple[str, str], ...] = ()
    """Each lossy codec that it uses, and a digest of what GDAL decoded from a fixed sample."""


@dataclass(frozen=True, slots=True, kw_only=True)
class VectorInfo(SceneInfo):
    """Of a vector file. Its lengths are in the grid's units."""

    columns: tuple[tuple[str, str], ...]
    """The name of each property, and its type as TileJSON has it."""
    features: int
    """Those that have a shape on the grid."""
    repaired: int
    without_geometry: int
    outside_grid: int
    area: float
    length: float
    detail: float
    """The smallest distance that tiles should show."""


_ADAPTERS: dict[KindName, TypeAdapter[SceneInfo]] = {
    "raster": TypeAdapter(RasterInfo),
    "vector": TypeAdapter(VectorInfo),
}


class SourceSize(NamedTuple):
    """The measurements of a layer's scenes from which its zooms and block size are chosen."""

    top_zoom: Callable[[], int]
    """Computes the lowest zoom that shows all the detail."""
    most_tiles: Callable[[float], float]
    """Given a tile's side, returns an upper bound on the number of tiles, which may be infinite."""
    most_pixels: Callable[[float], float]
    """Given a square's side, returns the most scene pixels that any such square holds."""

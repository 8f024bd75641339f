"""Define what inspecting a scene records, so that planning does not need to open the scene.

The field names of these dataclasses are stored in the ledger as JSON keys, so they must not change.
"""

from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from pydantic import TypeAdapter

from geo_assets.core.expressions import parse_expression
from geo_assets.core.formats import KindName

if TYPE_CHECKING:
    from geo_assets.core.geometry.georeference import Georeference

Depth = Literal["8-bit", "integer", "real"]


@dataclass(frozen=True, slots=True)
class Bands:
    """Which bands of a raster are drawn, and how its valid pixels are marked."""

    colour: tuple[int, ...]
    """The numbers of the bands that are drawn, counted from 1."""
    dtype: str
    """A NumPy data type that can hold the values of all those bands."""
    depth: Depth
    """The class of the values after the scales and offsets have been applied."""
    scales: tuple[float, ...]
    offsets: tuple[float, ...]
    palette: bool = False
    """Whether the values are drawn through the file's colour table."""
    alpha: int | None = None
    """The number of the alpha band, if there is one."""
    opaque: int = 255
    """The alpha value of a fully opaque pixel."""
    nodata: tuple[float, ...] | None = None
    """The nodata value of each band that is drawn."""
    masked: bool = False
    """Whether the raster has a GDAL mask band that comes from neither alpha nor nodata."""
    quality: tuple[int, int] | None = None
    """The index of the file and the number of the band that the layer's `mask` reads."""
    expression: str | None = None
    """The layer's expression. The last bands in `colour` are its operands, in order of name."""

    @property
    def operands(self) -> tuple[str, ...]:
        """The names of the bands that the expression uses."""
        return parse_expression(self.expression).names if self.expression else ()

    @property
    def channels(self) -> int:
        """The number of values of a pixel. An expression turns its operands into one value."""
        if self.expression:
            return len(self.colour) - len(self.operands) + 1
        return 3 if self.palette else len(self.colour)


@dataclass(frozen=True, slots=True, kw_only=True)
class SceneInfo:
    """What is recorded about a scene of any kind."""

    media_type: str
    srid: int | None
    """The EPSG code of the scene's CRS, if it has one."""
    extent: str
    """The area that the scene covers, as hex WKB in longitude and latitude."""
    footprint: str
    """The area that the scene covers, as hex WKB in the grid's CRS.

    A collar or a cutline makes it smaller, and may make it empty.
    """
    ground_size: float = 1
    """The size of a typical pixel on the ground, in metres."""
    acquired: str | None = None
    """The acquisition time in the file's tags, in ISO 8601."""
    crs: str = ""
    """The scene's CRS. It is empty for a vector file that was recorded in format version 1."""
    transformation: str | None = None
    """A digest of the datum transformations that PROJ offered for the CRS, if it needs any."""
    cloud_cover: float | None = None
    """The percentage of cloud that the catalog gives, if the layer's order depends on it."""

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @staticmethod
    def from_json(text: str, kind: KindName) -> "SceneInfo":
        return _ADAPTERS[kind].validate_json(text)


@dataclass(frozen=True, slots=True)
class Balance:
    """The colour correction of a scene. Each value is multiplied by a gain, and an offset is added.

    Each tuple has one number for all bands, or one for each band that is drawn.
    """

    gain: tuple[float, ...]
    offset: tuple[float, ...]


@dataclass(frozen=True, slots=True)
class Tracing:
    """The outlines that were found in a scene's pixels. Each is hex WKB."""

    basis: str
    """A digest of the settings under which they were traced."""
    picture: str | None = None
    """The area inside the collar, in the scene's pixels, or None if there is no collar."""
    picture_on_grid: str | None = None
    data_on_grid: str | None = None
    """The area that has valid pixels, if the layer is feathered and some pixels are not valid."""


@dataclass(frozen=True, slots=True)
class RedactedArea:
    """The redacted ground in a scene."""

    area: str
    """The area, as hex WKB in the grid's CRS."""
    method: dict[str, Any] = field(hash=False)
    """The fields of a `core.redaction.Redaction`."""


@dataclass(frozen=True, slots=True)
class Treatment:
    """What a layer's collar, cutline, feather, balance and redaction do to one scene.

    Areas are hex WKB in the grid's CRS, unless they say otherwise.
    """

    whole: str
    """The scene's footprint before any of it was removed."""
    tracing: Tracing | None = None
    excluded: str | None = None
    """The ground in and near the scene that lies outside its cutline, if there is any."""
    outside: str | None = None
    """The part of `excluded` that lies in no polygon of the file, if the layer is feathered."""
    has_own_cutline: bool = False
    """Whether the cutline applies to the scene before compositing, and not to the mosaic."""
    reach: float = 0
    """The most that the feather distance is near the scene, in the grid's units."""
    balance: Balance | None = None
    extent: str | None = None
    """The hull of what is drawn, in longitude and latitude, if a part of the scene was removed."""
    redaction: RedactedArea | None = None

    def settings_unlike(self, other: "Treatment") -> set[str]:
        """Name the settings that make two treatments differ, though their files may be the same."""
        differs = {
            "cutline": (self.excluded, self.has_own_cutline)
            != (other.excluded, other.has_own_cutline),
            "redact": self.redaction != other.redaction,
        }
        return {name for name, does in differs.items() if does}


@dataclass(frozen=True, slots=True, kw_only=True)
class RasterInfo(SceneInfo):
    """What planning and rendering need to know about a raster scene."""

    width: int
    height: int
    crs: str
    transform: tuple[float, ...]
    """The six affine coefficients from pixels to the CRS."""
    control_points: tuple[tuple[float, ...], ...]
    """Ground control points as (column, row, x, y). If there are any, they replace `transform`."""
    striped: bool
    """Whether the file's blocks are as wide as the raster, as in a TIFF that is not tiled."""
    bands: Bands
    pixel_size: float
    """The short side of a typical pixel, in the grid's units."""
    largest_pixel: float
    """The long side of the largest pixel, in the grid's units."""
    decoders: tuple[tuple[str, str], ...] = ()
    """Each lossy codec that the scene uses, with a digest of how GDAL decoded a fixed sample."""
    treatment: Treatment | None = None

    @property
    def georeference(self) -> "Georeference":
        """Where the pixels lie. PROJ is imported late, because few commands need it."""
        from affine import Affine

        from geo_assets.core.geometry.georeference import Georeference

        transform = Affine(*self.transform)
        return Georeference(self.crs, transform, self.width, self.height, self.control_points)


@dataclass(frozen=True, slots=True, kw_only=True)
class VectorInfo(SceneInfo):
    """What planning needs to know about a vector file. Lengths and areas are in grid units."""

    columns: tuple[tuple[str, str], ...]
    """The name of each property, with the name that TileJSON gives to its type."""
    features: int
    """The number of features that have a geometry on the grid."""
    repaired: int
    """The number of features whose invalid geometry was repaired."""
    without_geometry: int
    """The number of features that have no geometry."""
    outside_grid: int
    """The number of features whose geometry lies wholly outside the grid."""
    area: float
    """The total area of the geometries."""
    length: float
    """The total length of the lines and of the polygons' outlines."""
    detail: float
    """The smallest distance that tiles should show."""
    sublayer: str | None = None
    """The sublayer that reads the file, if the layer is a tileset."""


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

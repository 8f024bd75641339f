"""The table of layer kinds. No other module imports the packages `raster` and `vector`.

Each kind is imported when it is first loaded, because a build with nothing to do needs no GDAL.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, Literal, NamedTuple

from geo_assets.core.formats import KindName
from geo_assets.ledger.feature_report import FeatureReport, feature_report
from geo_assets.sql import Connection

if TYPE_CHECKING:
    from geo_assets.engine.protocols import LayerKind
    from geo_assets.raster.kind import RasterKind


class KindEntry(NamedTuple):
    """What is known about a kind of layer without importing it."""

    load: Callable[[], "LayerKind"]
    counted: Literal["scenes", "features"]
    """What reports count when they say what was added, changed and withdrawn."""
    worker_module: str | None = None
    """The module that worker processes import ahead of their first job, if the kind uses them."""
    feature_report: Callable[[Connection, str], FeatureReport | None] = lambda *_: None


def raster_kind() -> "RasterKind":
    """Return the raster kind, which can also balance colours and give tiles to a GeoTIFF."""
    from geo_assets.raster.kind import RasterKind

    return RasterKind()


def _vector() -> "LayerKind":
    from geo_assets.vector.kind import VectorKind

    return VectorKind()


KINDS: dict[KindName, KindEntry] = {
    "raster": KindEntry(raster_kind, "scenes", worker_module="geo_assets.raster.jobs"),
    "vector": KindEntry(_vector, "features", feature_report=feature_report),
}


def load_kind(name: KindName) -> "LayerKind":
    """Import a kind of layer, and return a new instance with empty caches."""
    return KINDS[name].load()

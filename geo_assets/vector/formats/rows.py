"""Define `Rows`, the form in which every reader hands over a batch of a source."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from geo_assets.project import Layer
from geo_assets.sources.scene_errors import UnusableScene

ROWS_AT_ONCE = 50_000


@dataclass(frozen=True, slots=True)
class Rows:
    """The geometries and columns of some rows. Every source yields at least one such batch."""

    media_type: str
    crs: str
    shapes: NDArray[np.object_]
    """The geometry of each row as WKB, or None for a row without one."""
    columns: dict[str, NDArray[Any]]
    dtypes: dict[str, str]
    """The type of each column, as the source declares it.

    An integer column that holds a null has an array of floats, or of objects if its values are
    large.
    """
    id_column: str | None = None
    """The name of the column that holds the file's own feature ids, if there is one.

    These ids often change with each export, so the column is used only if the settings name it.
    """
    technical: Collection[str] = ()
    """Further columns that are used only if the settings name them, such as coordinates."""
    zooms: NDArray[Any] | None = None
    """The zoom from which each row is drawn, if the source has applied the filters itself."""
    digests: NDArray[Any] | None = None
    """16 bytes for each row. Rows that have the same ones give the same feature."""
    has_order: bool = True
    """Whether a row's position means anything to the user. In a database it does not."""


def as_objects(values: Sequence[object]) -> NDArray[np.object_]:
    return np.fromiter(values, object, len(values))


def crs_or_setting(crs: str | None, layer: Layer) -> str:
    """Return a source's coordinate system, or else the layer's. Raise UnusableScene if neither."""
    if not (crs := crs or layer.settings.crs):
        raise UnusableScene(
            "has no coordinate system.\n"
            f'Deliver it with one (for a shapefile, its .prj), or set crs = "EPSG:…" under '
            f"[layers.{layer.name}]."
        )
    return crs

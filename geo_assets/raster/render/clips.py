"""The part of a scene's cutline that lies near one tile.

Rendering sees no other part of the cutline, and the tile's key covers exactly this part. So an edit
to a cutline rebuilds only the tiles near it.
"""

from typing import NamedTuple

import numpy as np
import shapely
from affine import Affine
from rasterio.features import geometry_mask
from shapely.geometry.base import BaseGeometry

from geo_assets.core.keys import sha256
from geo_assets.raster.render.pixels import Mask

SEAM_OVERLAP = 0.75
"""A scene is drawn this many of its pixels beyond its own polygon, so that a seam has no gap."""


class Clip(NamedTuple):
    """The areas of a `Treatment`, cut down to one tile and its margin, and normalized."""

    excluded: BaseGeometry
    outside: BaseGeometry | None
    is_own: bool

    def digest(self) -> bytes:
        areas = (area.wkb for area in (self.excluded, self.outside) if area)
        return sha256(b"".join([b"own" if self.is_own else b"layer", *areas]))

    def hidden(self, pixel: float, reach: float) -> BaseGeometry:
        """Return where a scene with a polygon of its own is not drawn.

        It is drawn for half the feather distance beyond a seamline, so that the blend is centred on
        the line, but not beyond the outer edge of all the polygons.

        Args:
            pixel: The size of the scene's pixels, in the grid's units.
            reach: The feather distance, in the grid's units.
        """
        overlap = SEAM_OVERLAP * pixel
        hidden = self.excluded.buffer(-max(overlap, reach / 2), quad_segs=4)
        return hidden | self.outside.buffer(-overlap, quad_segs=4) if self.outside else hidden


def centres_outside(area: BaseGeometry, shape: tuple[int, int], transform: Affine) -> Mask:
    """Return a mask of the pixels whose centres lie outside an area."""
    left, top = transform @ (0, 0)
    right, bottom = transform @ shape[::-1]
    box = shapely.box(left, bottom, right, top)
    if (is_covered := area.covers(box)) or not area.intersects(box):
        return np.full(shape, not is_covered)
    return np.asarray(geometry_mask([area], shape, transform))

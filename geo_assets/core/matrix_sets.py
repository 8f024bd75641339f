"""Load tile matrix sets by name or from an OGC JSON file.

morecantile is slow to import, so each function imports it when it is called.
"""

import json
import math
from functools import cache
from typing import TYPE_CHECKING

from geo_assets.core.grid import Matrices

if TYPE_CHECKING:
    from morecantile import TileMatrixSet


@cache
def named_matrices(name: str) -> Matrices:
    """Return a standard tile matrix set. Raises ValueError if it is unknown or not a quadtree."""
    import morecantile

    if name not in (known := morecantile.tms.list()):
        raise ValueError(f"give a .json file, or one of {', '.join(filter(_is_usable, known))}")
    return _quadtree(morecantile.tms.get(name))


@cache
def parse_matrices(file: bytes) -> tuple[str, Matrices]:
    """Return the name and the matrices of an OGC tile matrix set file, of version 1 or 2.

    Raises:
        ValueError: If the file is invalid, or its matrices are not a quadtree.
    """
    from morecantile import TileMatrixSet
    from pyproj.exceptions import CRSError

    try:
        document = json.loads(file)
        old = "tileMatrix" in document
        matrices = (
            TileMatrixSet.from_v1(document) if old else TileMatrixSet.model_validate(document)
        )
    except (ValueError, TypeError, KeyError, CRSError) as error:
        cause = " ".join(str(error).splitlines()[:3]).partition(" [type=")[0][:200]
        raise ValueError(f"it is not an OGC tile matrix set in JSON ({cause})") from None
    return matrices.id or "custom", _quadtree(matrices)


def _is_usable(name: str) -> bool:
    try:
        named_matrices(name)
    except ValueError:
        return False
    return True


def _quadtree(matrices: "TileMatrixSet") -> Matrices:
    from morecantile import Tile

    levels = sorted(matrices.tileMatrices, key=lambda level: int(level.id))
    if not levels or int(levels[0].id) < 0 or min(level.cellSize for level in levels) <= 0:
        raise ValueError("it has no matrices that are numbered from 0 up, with cells of some size")
    first, min_zoom = levels[0], int(levels[0].id)
    span = first.cellSize * first.tileWidth * 2**min_zoom
    for zoom, level in enumerate(levels, min_zoom):
        if level.cornerOfOrigin != "topLeft":
            raise ValueError("its rows count from the bottom; give one with a topLeft origin")
        # Published sets round their cell sizes, so the highest zooms have few significant digits.
        halved = math.isclose(level.cellSize * level.tileWidth * 2**zoom, span, rel_tol=2e-3)
        regular = level.tileWidth == level.tileHeight and not level.variableMatrixWidths
        if not (halved and regular and level.pointOfOrigin == first.pointOfOrigin):
            raise ValueError(
                "it is not a quadtree; give one in which each tile has four under it at the "
                "next zoom"
            )
    left, _, _, top = matrices.xy_bounds(Tile(0, 0, min_zoom))
    width = min(level.matrixWidth / 2 ** int(level.id) for level in levels) * span
    height = min(level.matrixHeight / 2 ** int(level.id) for level in levels) * span
    system = matrices.crs._pyproj_crs
    code = 4326 if system.equals("OGC:CRS84") else system.to_epsg(min_confidence=100)
    crs = f"EPSG:{code}" if code else system.to_wkt()
    return Matrices(crs, (left, top - height, left + width, top), span, min_zoom, first.tileWidth)

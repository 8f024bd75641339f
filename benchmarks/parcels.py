"""A cadastre to build vector tiles from."""

from pathlib import Path

import numpy as np
import pyogrio.raw
import shapely

_SIDE = 100
"""Of a parcel, in metres."""
_USES = np.array(["arable", "meadow", "forest", "garden", "building", "water"], object)


def write_parcels(path: Path, columns: int, rows: int, changed: int = 0) -> None:
    """Each has eight corners, which it shares with its neighbours, and four properties.

    So many of them, anywhere, are changed: every other in its shape, and the rest in their use.
    """
    chance, count = np.random.default_rng(1), columns * rows
    lattice = np.stack(np.meshgrid(np.arange(2 * columns + 1), np.arange(2 * rows + 1)), axis=-1)
    points = (lattice + chance.uniform(-0.3, 0.3, lattice.shape)) * _SIDE / 2 + (380_000, 5_260_000)
    row, column = 2 * np.array(np.divmod(np.arange(count), columns))
    ring = [(0, 0), (0, 1), (0, 2), (1, 2), (2, 2), (2, 1), (2, 0), (1, 0)]
    corners = np.stack([points[row + down, column + right] for down, right in ring], axis=1).round(
        2
    )
    uses, owners = chance.choice(_USES, count), chance.integers(1, count // 5, count)
    areas = shapely.area(shapely.polygons(corners)).round()
    edited = chance.choice(count, changed, replace=False)
    corners[edited[::2], 1] += 3
    uses[edited[1::2]] = "road"
    codes = np.array([f"{number // 1000:05}/{number % 1000}" for number in range(count)], object)
    pyogrio.raw.write(
        path,
        shapely.to_wkb(shapely.polygons(corners)),
        [codes, uses, owners.astype(np.int32), areas],
        ["code", "use", "owner", "area"],
        crs="EPSG:32633",
        geometry_type="Polygon",
    )

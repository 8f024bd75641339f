"""Sampling an image at a tile's pixels: quickly where that is exact enough, else with GDAL."""

from dataclasses import dataclass
from typing import Any, Protocol

import cv2
import numpy as np
from affine import Affine
from numpy.typing import NDArray
from rasterio.crs import CRS
from rasterio.enums import Resampling as GdalResampling
from rasterio.warp import reproject

from geo_assets.keys import Resampling

Image = NDArray[Any]
"""(row, column, channel), of bytes or floats."""
Mesh = NDArray[np.float64]
"""(row, column, 2): where each point of an even lattice over a tile, corners included, falls."""
Shift = tuple[float, float]

MESH_CELLS = 8
MAX_ERROR = 1 / 16
"""In tile pixels at the mesh's points, which keeps the error between them under 1/8."""

_INTERPOLATION = {"nearest": cv2.INTER_NEAREST, "bilinear": cv2.INTER_LINEAR}


class Warp(Protocol):
    def __call__(self, image: Image, resampling: Resampling, shift: Shift = (0, 0), /) -> Image:
        """The tile, with 0 outside the image. `shift` moves each sample, in tile pixels."""


@dataclass(frozen=True, slots=True)
class ExactWarp:
    """GDAL's warper."""

    source_crs: str
    source_transform: Affine
    tile_crs: str
    tile_transform: Affine
    size: int
    reduction: tuple[float, float]
    """Source pixels for each tile pixel, along the source's columns and rows."""

    def __call__(self, image: Image, resampling: Resampling, shift: Shift = (0, 0), /) -> Image:
        tile = np.zeros((image.shape[2], self.size, self.size), image.dtype)
        reproject(
            np.ascontiguousarray(image.transpose(2, 0, 1)),
            tile,
            src_crs=CRS.from_user_input(self.source_crs),
            src_transform=self.source_transform,
            dst_crs=CRS.from_user_input(self.tile_crs),
            dst_transform=self.tile_transform @ Affine.translation(*shift),
            resampling=GdalResampling[resampling],
            # Left to itself GDAL sizes its kernel by the window, differently at a scene's edge.
            XSCALE=1 / max(self.reduction[0], 1),
            YSCALE=1 / max(self.reduction[1], 1),
        )
        return np.ascontiguousarray(tile.transpose(1, 2, 0))


@dataclass(frozen=True, slots=True)
class FastWarp:
    """One affine map for each of n × n cells of the tile, sampled by OpenCV."""

    cells: NDArray[np.float64]
    """(n, n, 2, 3): from a cell's pixel coordinates to the image's."""
    exact: ExactWarp

    def __call__(self, image: Image, resampling: Resampling, shift: Shift = (0, 0), /) -> Image:
        if resampling not in _INTERPOLATION:  # OpenCV's cubic is a sharper kernel than GDAL's.
            return self.exact(image, resampling, shift)
        side = self.exact.size // len(self.cells)
        matrices = self.cells.copy()
        # OpenCV puts a pixel's centre at whole numbers; we, like GDAL, put its corner there.
        matrices[..., 2] += matrices[..., :2] @ np.add(shift, 0.5) - 0.5
        flags = _INTERPOLATION[resampling] | cv2.WARP_INVERSE_MAP
        rows = [
            [cv2.warpAffine(image, matrix, (side, side), flags=flags) for matrix in row]
            for row in matrices
        ]
        return np.atleast_3d(
            rows[0][0] if len(rows) == 1 else cv2.vconcat([*map(cv2.hconcat, rows)])
        )


def fit_cells(mesh: Mesh, size: int) -> NDArray[np.float64] | None:
    """The fewest affine cells that follow the mesh closely enough, or None if none do."""
    for count in (1, 2, 4):
        steps = MESH_CELLS // count
        starts = range(0, MESH_CELLS, steps)
        cells = [
            _fit(mesh[row : row + steps + 1, column : column + steps + 1], size / count)
            for row in starts
            for column in starts
        ]
        if all(cell is not None for cell in cells):
            return np.array(cells).reshape(count, count, 2, 3)
    return None


def _fit(mesh: Mesh, side: float) -> NDArray[np.float64] | None:
    """Least squares, which on an even lattice needs no solver."""
    offsets = (np.arange(len(mesh)) / (len(mesh) - 1) - 0.5) * side
    weights = offsets / (len(mesh) * (offsets @ offsets))
    centre = mesh.mean(axis=(0, 1))
    across, down = weights @ mesh.sum(axis=0), weights @ mesh.sum(axis=1)
    residual = mesh - centre - offsets[None, :, None] * across - offsets[:, None, None] * down
    determinant = across[0] * down[1] - across[1] * down[0]
    in_tile_pixels = residual @ np.array([[down[1], -across[1]], [-down[0], across[0]]])
    if np.abs(in_tile_pixels).max() >= MAX_ERROR * abs(determinant):
        return None
    return np.column_stack([across, down, centre - (across + down) * side / 2])

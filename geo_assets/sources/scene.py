"""A scene, at each stage of knowing it: listed, then hashed and inspected."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

from geo_assets.errors import SceneChanged


@dataclass(frozen=True, slots=True)
class SceneFiles:
    """A raster and its sidecars, as a listing found them."""

    name: str
    """The path under the source's folder. It decides the mosaic order."""
    path: Path
    sidecars: tuple[Path, ...]
    signature: str
    """Changes whenever the content may have; see `signature_of`."""
    modified_at: datetime

    @property
    def uri(self) -> str:
        return self.path.as_uri()

    def check_unchanged(self) -> None:
        """Raise SceneChanged unless the files are still as they were listed."""
        try:
            unchanged = self.signature == signature_of(map(os.stat, (self.path, *self.sidecars)))
        except FileNotFoundError:
            unchanged = False
        if not unchanged:
            raise SceneChanged(
                f"{self.path} changed while it was being read.\n"
                "Build again when the delivery is complete."
            )


def signature_of(files: Iterable[os.stat_result]) -> str:
    """The ctime is in it because a correction may keep a file's size and mtime."""
    return " ".join(f"{s.st_size}:{s.st_mtime_ns}:{s.st_ctime_ns}:{s.st_ino}" for s in files)


@dataclass(frozen=True, slots=True)
class Bands:
    """Which bands make the picture, and what says that a pixel is valid."""

    colour: tuple[int, ...]
    alpha: int | None = None
    nodata: tuple[int, ...] | None = None
    """One value for each colour band. A pixel is nodata only if all of them match."""
    masked: bool = False


@dataclass(frozen=True, slots=True)
class Raster:
    """What rendering and planning need to know of a scene without opening it."""

    media_type: str
    width: int
    height: int
    crs: str
    srid: int | None
    transform: tuple[float, ...]
    """The six affine coefficients from pixels to the CRS."""
    period: float | None
    """How far x runs once round the world, in a CRS where it wraps."""
    bands: Bands
    extent: str
    """Hex WKB of the ground covered, in longitude and latitude."""
    footprint: str
    """Hex WKB of the ground covered, in the grid's CRS."""
    pixel_size: float
    """Of a typical pixel, in the grid's units."""
    largest_pixel: float

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, facts: Mapping[str, Any]) -> "Raster":
        bands = facts["bands"]
        nodata = bands["nodata"] and tuple(bands["nodata"])
        return cls(
            **{
                **facts,
                "transform": tuple(facts["transform"]),
                "bands": Bands(tuple(bands["colour"]), bands["alpha"], nodata, bands["masked"]),
            }
        )


@dataclass(frozen=True, slots=True)
class Scene:
    """One input of a layer."""

    files: SceneFiles
    digest: bytes
    raster: Raster

    @property
    def name(self) -> str:
        return self.files.name

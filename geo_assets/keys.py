"""The digests that decide what is stale. Changing any of them rebuilds every user's tiles."""

import hashlib
import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cache
from typing import Any, Literal

from geo_assets.grid import Tile

RENDERER_VERSION = 1
"""Raise this with any change to the code that alters a tile's bytes."""

Resampling = Literal["nearest", "bilinear", "cubic"]


@dataclass(frozen=True, slots=True)
class Recipe:
    """Everything but the sources that decides a tile's bytes."""

    version: str = "1"
    format: str = "png"
    resampling: Resampling = "bilinear"
    crs: str | None = None
    nodata: int | None = None
    bands: tuple[int, ...] | None = None
    grid: str = "WebMercatorQuad"
    tile_size: int = 256
    renderer: int = RENDERER_VERSION

    def settings(self) -> dict[str, Any]:
        """The settings in use. Unset ones stay out, so a new option changes no old digest."""
        return {name: value for name, value in asdict(self).items() if value is not None}

    @classmethod
    def from_settings(cls, settings: Mapping[str, Any]) -> "Recipe":
        bands = settings.get("bands")
        return cls(**{**settings, "bands": bands and tuple(bands)})

    @cache  # noqa: B019 (there are few recipes)
    def digest(self) -> bytes:
        """The recipe version."""
        return sha256(canonical_json(self.settings()))


def sha256(data: bytes) -> bytes:
    return hashlib.sha256(data).digest()


def canonical_json(value: object) -> bytes:
    """The same bytes for the same value, on any machine."""
    return json.dumps(value, sort_keys=True, separators=(",", ":"), allow_nan=False).encode()


def scene_digest(rasters: Sequence[bytes], sidecars: Iterable[tuple[str, bytes]]) -> bytes:
    """From the digests of a scene's files. With no sidecar it is what `sha256sum` prints."""
    raster = rasters[0] if len(rasters) == 1 else sha256(b"".join([b"bands", *rasters]))
    # A sidecar's suffix says how it is read, so that counts, though the rest of its name does not.
    others = sorted(sha256(suffix.encode() + digest) for suffix, digest in sidecars)
    return sha256(b"".join([b"scene", raster, *others])) if others else raster


def top_source_digest(scenes: Iterable[bytes]) -> bytes:
    """From the digests of the scenes that touch a top-zoom tile, bottom first."""
    return sha256(b"".join([b"top", *scenes]))


def overview_source_digest(children: Iterable[bytes | None]) -> bytes:
    """From the work keys of a tile's four children; None for one that does not exist."""
    return sha256(b"".join([b"overview", *(key or bytes(32) for key in children)]))


def work_key(grid: str, tile: Tile, source_digest: bytes, recipe_version: bytes) -> bytes:
    return sha256(f"{grid}/{tile}/".encode() + source_digest + recipe_version)

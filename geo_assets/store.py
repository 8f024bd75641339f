"""What the domain asks of an object store, and where each kind of object lives in it."""

import re
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from pathlib import Path
from typing import NamedTuple, Protocol

from geo_assets.grid import Tile

JOURNAL = "journal"
CHECKPOINTS = "checkpoints"


class StoreObject(NamedTuple):
    name: str
    data: bytes
    metadata: Mapping[str, str] | None = None
    """Kept where the store has a place for it."""


class Store(Protocol):
    """Immutable objects under slash-separated names. Workers receive it by pickle.

    Every method raises StoreError.
    """

    @property
    def concurrency(self) -> int:
        """How many requests are worth making at once."""

    def put(self, objects: Iterable[StoreObject]) -> None:
        """Write each whole or not at all. They may be lost in a power cut until `flush`."""

    def put_file(self, name: str, path: Path) -> None:
        """Likewise, for one that may not fit in memory."""

    def flush(self) -> None:
        """Make every object written so far durable, by whichever process."""

    def get(self, name: str) -> bytes: ...

    def sizes(self, names: Sequence[str]) -> list[int | None]:
        """Each object's length, or None if there is none."""

    def copy_to(self, name: str, path: Path) -> None:
        """Write a copy that shares nothing changeable with the object."""

    def listing(self, prefix: str) -> dict[str, datetime]:
        """When each object under a prefix was written, in the order of their names."""

    def delete(self, names: Sequence[str]) -> None:
        """Those that are already gone are no error."""

    def expire(self, prefix: str, days: int) -> None:
        """Arrange that objects under the prefix go when they are so old."""

    def uri(self, name: str = "") -> str: ...


def tile_name(layer: str, tile: Tile, work_key: bytes, extension: str) -> str:
    return f"layers/{layer}/tiles/{tile}-{work_key.hex()}.{extension}"


def array_name(layer: str, tile: Tile, work_key: bytes) -> str:
    return f"layers/{layer}/arrays/{tile}-{work_key.hex()}.npz.zst"


def contributors_name(layer: str, tile: Tile, work_key: bytes) -> str:
    return f"layers/{layer}/contributors/{tile}-{work_key.hex()}.npz.zst"


def has_map(used: int, valid_percent: float) -> bool:
    """Whether a top-zoom tile has a map of contributors: unless one scene gave every pixel."""
    return used > 1 or 0 < valid_percent < 100


def dataset_name(asset: str, work_key: bytes, digest: bytes, suffix: str) -> str:
    folder = re.sub(r"[^A-Za-z0-9_-]", "_", asset)
    return f"datasets/{folder}/{work_key.hex()}/{digest.hex()}{suffix}"


def manifest_name(layer: str, digest: bytes) -> str:
    return f"manifests/{layer}/{digest.hex()}.json.gz"


def checkpoint_name(run_id: str, layer: str, metatile: Tile) -> str:
    return f"{CHECKPOINTS}/{run_id}/{layer}/{metatile.z}-{metatile.x}-{metatile.y}.json"

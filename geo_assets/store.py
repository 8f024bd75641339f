"""What the domain asks of an object store, and where each kind of object lives in it."""

from pathlib import Path
from typing import Protocol

from geo_assets.grid import Tile

JOURNAL = "journal"


class Store(Protocol):
    """Immutable objects under slash-separated names. Workers receive it by pickle."""

    def put(self, name: str, data: bytes) -> None:
        """Write an object whole or not at all. It may be lost in a power cut until `flush`."""

    def flush(self) -> None:
        """Make every object written so far durable, by whichever process."""

    def get(self, name: str) -> bytes: ...

    def size(self, name: str) -> int | None:
        """The object's length, or None if there is none."""

    def copy_to(self, name: str, path: Path) -> None:
        """Write a copy that shares nothing changeable with the object."""

    def names(self, prefix: str) -> list[str]:
        """The sorted names of the objects directly under a prefix."""

    def uri(self, name: str = "") -> str: ...


def tile_name(layer: str, tile: Tile, work_key: bytes, extension: str) -> str:
    return f"layers/{layer}/tiles/{tile}-{work_key.hex()}.{extension}"


def array_name(layer: str, tile: Tile, work_key: bytes) -> str:
    return f"layers/{layer}/arrays/{tile}-{work_key.hex()}.npz.zst"


def contributors_name(layer: str, tile: Tile, work_key: bytes) -> str:
    return f"layers/{layer}/contributors/{tile}-{work_key.hex()}.npz.zst"


def manifest_name(layer: str, digest: bytes) -> str:
    return f"manifests/{layer}/{digest.hex()}.json.gz"

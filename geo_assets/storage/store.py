"""What the domain asks of an object store, and where each kind of object lives in it."""

import re
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import NamedTuple, Protocol, runtime_checkable

from geo_assets.core.errors import StoreError
from geo_assets.core.files import DRAFT
from geo_assets.core.grid import Tile
from geo_assets.core.keys import sha256

JOURNAL = "journal"
CHECKPOINTS = "checkpoints"
DATASETS = "datasets"
MANIFESTS = "manifests"

HAS_LOST = "The store at {root} has lost {name}.\nRun `geo-assets verify --repair`."


class StoreObject(NamedTuple):
    name: str
    data: bytes
    metadata: Mapping[str, str] | None = None
    """Kept where the store has a place for it."""


class Listed(NamedTuple):
    size: int
    written_at: datetime


class Store(Protocol):
    """Immutable objects under slash-separated names. Workers receive it by pickle.

    Every method raises StoreError.
    """

    @property
    def concurrency(self) -> int:
        """How many requests are worth making at once."""

    @property
    def is_remote(self) -> bool: ...

    def put(self, objects: Iterable[StoreObject]) -> None:
        """Write each whole or not at all. They may be lost in a power cut until `flush`."""

    def put_file(self, name: str, path: Path) -> None:
        """Likewise, for one that may not fit in memory."""

    def put_durably(self, one: StoreObject) -> None:
        """Whole or not at all even in a power cut, for one that only its name vouches for."""

    def flush(self) -> None:
        """Make every object written so far durable, by whichever process."""

    def get(self, name: str) -> bytes: ...

    def sizes(self, names: Sequence[str]) -> list[int | None]:
        """Each object's length, or None if there is none."""

    def copy_to(self, name: str, path: Path) -> None:
        """Write a copy that shares nothing changeable with the object."""

    def listing(self, prefix: str) -> dict[str, Listed]:
        """Every object under a prefix, in the order of their names."""

    def folders(self, prefix: str) -> list[str]:
        """The prefixes that are one part longer."""

    def delete(self, names: Sequence[str]) -> None:
        """Those that are already gone are no error."""

    def expire(self, prefix: str, days: int) -> None:
        """Arrange that objects under the prefix go when they are so old."""

    def uri(self, name: str = "") -> str: ...


@runtime_checkable
class Mountable(Protocol):
    """A store that looks empty while its disk is not mounted."""

    def require_mounted(self) -> None:
        """Raise StoreError if the store may be out of reach rather than lost."""

    def declare_lost(self) -> None:
        """Start an empty store here, if there is none, so that a build fills it again."""


def tile_name(layer: str, tile: Tile, work_key: bytes, extension: str) -> str:
    return f"layers/{layer}/tiles/{tile}-{work_key.hex()}.{extension}"


def dataset_name(asset: str, work_key: bytes, digest: bytes, suffix: str) -> str:
    folder = re.sub(r"[^A-Za-z0-9_-]", "_", asset)
    return f"{DATASETS}/{folder}/{work_key.hex()}/{digest.hex()}{suffix}"


def manifest_name(layer: str, digest: bytes) -> str:
    return f"{MANIFESTS}/{layer}/{digest.hex()}.json"


def checkpoint_name(run_id: str, layer: str, metatile: Tile) -> str:
    return f"{CHECKPOINTS}/{run_id}/{layer}/{metatile.z}-{metatile.x}-{metatile.y}.json"


def old_checkpoints(listing: Mapping[str, Listed], days: int) -> dict[str, Listed]:
    """With their drafts, and nothing that is not named as ours are."""
    limit = datetime.now(UTC) - timedelta(days=days)
    ours = re.compile(rf"{CHECKPOINTS}/[^/]+/[^/]+/(\d+-\d+-\d+\.json|{DRAFT.pattern})")
    return {
        name: one
        for name, one in listing.items()
        if one.written_at < limit and ours.fullmatch(name)
    }


def check_digest(store: Store, name: str, data: bytes, digest: bytes) -> bytes:
    """Returns the object's data, if it is what the ledger says."""
    if sha256(data) != digest:
        raise StoreError(
            f"{name} is damaged in the store at {store.uri()}.\n"
            "Run `geo-assets verify --deep --repair`."
        )
    return data

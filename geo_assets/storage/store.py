"""Define the interface of the store, and the names of the objects in it.

The store holds a project's tiles, datasets and manifests, and a copy of its journal.
`ledger.packs` names the objects that hold the tiles.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, Protocol, runtime_checkable

from geo_assets.core.errors import StoreError
from geo_assets.core.keys import sha256
from geo_assets.storage.backends import Listed as Listed

JOURNAL = "journal"
CHECKPOINTS = "checkpoints"
DATASETS = "datasets"
MANIFESTS = "manifests"


class StoreObject(NamedTuple):
    """An object to be written to the store."""

    name: str
    data: bytes
    metadata: Mapping[str, str] | None = None
    """S3 keeps this as the object's metadata. A folder ignores it."""


class Store(Protocol):
    """A set of immutable objects, whose names are paths separated by slashes.

    Every method raises StoreError if it fails. A store is pickled to send it to a worker.
    """

    @property
    def concurrency(self) -> int:
        """The number of threads that it is useful to read or write with."""

    @property
    def is_remote(self) -> bool:
        """Whether a read goes over the network."""

    def put(self, objects: Iterable[StoreObject]) -> None:
        """Write each object atomically. A power cut may lose them until `flush` is called."""

    def put_file(self, name: str, path: Path) -> None:
        """Store a copy of a local file of any size, with the same guarantees as `put`."""

    def put_durably(self, stored: StoreObject) -> None:
        """Write and flush an object, so that not even a power cut leaves it half written.

        Use this for an object whose size and digest are recorded nowhere else.
        """

    def flush(self) -> None:
        """Make every object durable that any process has written so far."""

    def get(self, name: str) -> bytes:
        """Return an object's bytes. A missing object is an error."""

    def get_range(self, name: str, start: int, size: int) -> bytes:
        """Return a part of an object, which is shorter if the object ends within it."""

    def sizes(self, names: Sequence[str]) -> list[int | None]:
        """Return the size of each object in bytes, or None for an object that is missing."""

    def copy_to(self, name: str, path: Path) -> None:
        """Copy an object to a local file. The copy is never a link, so it is safe to change."""

    def listing(self, prefix: str) -> dict[str, Listed]:
        """Return every object under a prefix, sorted by name."""

    def folders(self, prefix: str) -> list[str]:
        """Return the full names of the folders directly under a prefix, in sorted order."""

    def delete(self, names: Sequence[str]) -> None:
        """Delete objects. A missing object is ignored."""

    def uri(self, name: str = "") -> str:
        """Return the URI of an object, or of the store if no name is given."""


@runtime_checkable
class Mountable(Protocol):
    """A store that looks empty while its disk is not mounted."""

    def require_mounted(self) -> None:
        """Raise StoreError if the store looks empty and its disk might be unmounted."""

    def declare_lost(self) -> None:
        """Create an empty store if there is none, so that a build can fill it again."""


def dataset_name(asset: str, work_key: bytes, digest: bytes, suffix: str) -> str:
    """Return the name of the object that holds one version of a Dagster asset's dataset."""
    folder = re.sub(r"[^A-Za-z0-9_-]", "_", asset)
    return f"{DATASETS}/{folder}/{work_key.hex()}/{digest.hex()}{suffix}"


def manifest_name(layer: str, digest: bytes) -> str:
    """Return the name of the layer's manifest that has this digest."""
    return f"{MANIFESTS}/{layer}/{digest.hex()}.json"


def check_digest(store: Store, name: str, data: bytes, digest: bytes) -> bytes:
    """Return `data` if it has the expected digest. Otherwise raise StoreError."""
    if sha256(data) != digest:
        raise StoreError(
            f"{name} is damaged in the store at {store.uri()}.\n"
            "Run `geo-assets verify --deep --repair`."
        )
    return data


def lost_object_error(root: str | Path, name: str) -> StoreError:
    """Return the error for an object that should be in the store and is not."""
    return StoreError(f"The store at {root} has lost {name}.\nRun `geo-assets verify --repair`.")

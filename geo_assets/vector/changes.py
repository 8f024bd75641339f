"""Collect the features that a delivery brings, and turn them into the versions of a revision."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cache, lru_cache
from itertools import compress, count, islice, repeat
from typing import Any, NamedTuple
from uuid import UUID

import numpy as np
import shapely
from numpy.typing import NDArray

from geo_assets.core.keys import sha256
from geo_assets.ledger.features import FeatureVersion
from geo_assets.sql import Connection, run
from geo_assets.vector.formats.features import Chunk, FeatureColumns
from geo_assets.vector.index import ROW, SIDES, DigestLookup, Index, in_pieces, is_among
from geo_assets.vector.inventory import key_hashes
from geo_assets.vector.spool import Spool

_KEYS_AT_ONCE = 50_000


class Origin(NamedTuple):
    """The scene that brought some features."""

    delivery: UUID
    valid_at: datetime


class Comparer:
    """Sorts the features that a source has now into those of the newest revision and new ones."""

    def __init__(self, before: Index, first_id: int) -> None:
        self.before, self.first_id = before, first_id
        self.stays = np.zeros(len(before), np.bool_)
        """A mask of the rows of `before` that the source still has."""
        self.spool = Spool[FeatureColumns]()
        self.scene_names, self.added = list[str](), Spool[Index]()
        """The new features in chunks, with the name of each chunk's scene and its index rows."""
        self._count = 0
        self.find = DigestLookup(before["digest"].view("S32")).find
        """Gives the position of each digest in `before`, or -1."""
        self._keyless = _Copies()

    def keep(self, digests: NDArray[Any], *, has_keys: bool) -> None:
        """Note that the source still has these features, all of which are in `before`."""
        for piece in in_pieces(digests):
            found = self.find(piece if has_keys else self._keyless.numbered(piece))
            self.stays[found[found >= 0]] = True

    def keep_firsts(self, digests: NDArray[Any]) -> NDArray[np.bool_]:
        """Keep the first copy of each feature that has no key, and return a mask of them.

        The others must be given to `add`, because there may be more copies of them than before.
        """
        is_first = self._keyless.firsts(digests)
        self.keep(digests[is_first], has_keys=True)
        return is_first

    def add(self, chunk: Chunk, part: int, prefix: str, scene_name: str) -> None:
        """Note the features of a chunk, and spool the new ones."""
        features = chunk.features
        digests = np.array(features.digests, "S32")
        if chunk.keys is None:
            digests = self._keyless.numbered(digests)
            distinct = digests.view("V32").tolist()
            keys = [prefix + digest.hex()[:32] for digest in distinct]
            features = features._replace(keys=keys, digests=distinct)
        found = self.find(digests)
        self.stays[found[found >= 0]] = True
        if not (is_new := found < 0).any():
            return
        new, shapes = features.where(is_new), chunk.projected.shapes[chunk.projected.drawn][is_new]
        rows = np.zeros(len(shapes), ROW)
        rows["id"] = self.first_id + self._count + np.arange(len(rows))
        rows["digest"], rows["part"] = digests[is_new].view("V32"), part
        rows["kind"], rows["corners"] = (
            shapely.get_type_id(shapes),
            shapely.get_num_coordinates(shapes),
        )
        rows["min_zoom"] = new.min_zooms
        for side, values in zip(SIDES, shapely.bounds(shapes).T, strict=True):
            rows[side] = values
        self.spool.append(new)
        self.scene_names.append(scene_name)
        self.added.append(rows)
        self._count += len(rows)


class _Copies:
    """Gives distinct digests to equal features that have no key."""

    def __init__(self) -> None:
        self._seen: list[NDArray[Any]] = []
        """Sorted runs of digests, each less than half as long as the one before."""
        self._copies = Counter[bytes]()

    def firsts(self, digests: NDArray[Any]) -> NDArray[np.bool_]:
        """Return a mask of the digests that are seen for the first time."""
        short = digests.astype("S16")
        distinct, firsts = np.unique(short, return_index=True)
        for run_ in self._seen:
            unseen = ~is_among(distinct, run_)
            distinct, firsts = distinct[unseen], firsts[unseen]
        while self._seen and len(self._seen[-1]) <= 2 * len(distinct):
            distinct = np.sort(np.concatenate([self._seen.pop(), distinct]), kind="stable")
        self._seen.append(distinct)
        is_first = np.zeros(len(digests), np.bool_)
        is_first[firsts] = True
        return is_first

    def numbered(self, digests: NDArray[Any]) -> NDArray[Any]:
        """Return the digests, with a new one for each that has been seen before."""
        numbered = np.array(digests)
        for position in np.flatnonzero(~self.firsts(digests)):
            digest = numbered.view("V32")[position].tobytes()
            self._copies[digest] += 1
            numbered[position] = sha256(digest + str(self._copies[digest] + 1).encode())
        return numbered


@dataclass(frozen=True)
class Versions:
    """The versions that the next revision records: the new features, and then the withdrawals."""

    first_id: int
    spool: Spool[FeatureColumns]
    origins: Sequence[Origin]
    replaces: Sequence[NDArray[np.int64]]
    """For each chunk, the id of the version that each of its features replaces, or 0."""
    withdrawn: dict[int, str]
    """The key of each version that has no successor."""
    withdrawn_at: Callable[[str], datetime]
    """Gives the time of the delivery that no longer has a key."""

    @classmethod
    def of(
        cls,
        connection: Connection,
        layer_name: str,
        comparer: Comparer,
        origins: Sequence[Origin],
        withdrawn_at: Callable[[str], datetime],
    ) -> "Versions":
        """Pair each new feature with the version that had its key."""
        ids = np.sort(comparer.before["id"][~comparer.stays])

        def keys_of(wanted: NDArray[Any]) -> Iterator[dict[int, str]]:
            for start in range(0, len(wanted), _KEYS_AT_ONCE):
                some = wanted[start : start + _KEYS_AT_ONCE].tolist()
                yield dict(
                    sorted(
                        (row.id, row.key)
                        for row in run(connection, "feature_keys", layer=layer_name, ids=some)
                    )
                )

        hashes = np.concatenate(
            [key_hashes(()), *(key_hashes(keys.values()) for keys in keys_of(ids))]
        )
        order = np.argsort(hashes)
        hashes, successors = hashes[order], np.zeros(len(ids), np.bool_)
        replaces = [np.zeros(len(rows), np.int64) for rows in comparer.added]
        for replaced, features in zip(replaces, comparer.spool if len(ids) else (), strict=False):
            own = key_hashes(features.keys)
            matched = is_among(own, hashes)
            found = order[np.searchsorted(hashes, own[matched])]
            replaced[matched], successors[found] = ids[found], True
        withdrawn = {id_: key for keys in keys_of(ids[~successors]) for id_, key in keys.items()}
        return cls(comparer.first_id, comparer.spool, origins, replaces, withdrawn, withdrawn_at)

    def __iter__(self) -> Iterator[FeatureVersion]:
        ids = count(self.first_id)
        for features, (delivery, valid_at), replaced in zip(
            self.spool, self.origins, self.replaces, strict=True
        ):
            keys, digests, properties, shapes, zooms = features
            yield from map(
                FeatureVersion,
                islice(ids, len(keys)),
                [old or None for old in replaced.tolist()],
                *(keys, repeat(valid_at), digests, repeat(delivery), properties, shapes),
                [zoom or None for zoom in zooms],
            )
        for old, key in self.withdrawn.items():
            yield FeatureVersion(next(ids), old, key, self.withdrawn_at(key))

    def keys(self, *, replacing: bool) -> Sequence[str]:
        """Return the sorted keys of the changed features, or of the added ones."""
        masks = [(replaced > 0) == replacing for replaced in self.replaces]

        def load() -> list[str]:
            chunks = (
                compress(features.keys, mask)
                for features, mask in zip(self.spool, masks, strict=True)
            )
            return sorted(key for chunk in chunks for key in chunk)

        return _LazyKeys(sum(int(mask.sum()) for mask in masks), load)

    def shapes(self, ids: Sequence[int]) -> dict[int, bytes]:
        """Return the geometries of those of the ids that are new."""
        starts = self.first_id + np.cumsum([0, *map(len, self.replaces)])
        chunk_of, found = lru_cache(1)(self.spool.__getitem__), {}
        for id_ in sorted(id_ for id_ in ids if id_ >= self.first_id):
            number = int(np.searchsorted(starts, id_, "right")) - 1
            found[id_] = chunk_of(number).shapes[id_ - starts[number]]
        return found


class _LazyKeys(Sequence[str]):
    """Keys that are counted at once, but loaded only on demand, since there may be millions."""

    def __init__(self, length: int, load: Callable[[], list[str]]) -> None:
        self._length, self._load = length, cache(load)

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, position: Any) -> Any:
        return self._load()[position]

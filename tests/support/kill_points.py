"""The points in a build at which the fault tests kill or delay it.

This is the only place where those tests name a function of the product by its dotted path.
"""

from typing import NamedTuple


class KillPoint(NamedTuple):
    function: str
    when: str
    """Either "before" or "after" the function runs."""
    call: int = 1
    """Which call of the function is meant, counting from 1."""


_COMMIT = "geo_assets.engine.commit"
_INGEST = "geo_assets.engine.ingest"
_RELEASE = "geo_assets.engine.release"
_APPEND = "geo_assets.ledger.journal.append"

KILL_POINTS = {
    "in the revision's transaction": KillPoint(_APPEND, "after"),
    "with the objects stored": KillPoint(f"{_COMMIT}._write_manifest", "before"),
    "with the manifest stored": KillPoint(f"{_COMMIT}._write_manifest", "after"),
    "before the work is claimed": KillPoint(f"{_COMMIT}._claim", "before"),
    "with the work claimed": KillPoint(f"{_COMMIT}._claim", "after", 2),
    "with the ledger written": KillPoint(f"{_COMMIT}._record_tiles", "after", 2),
    "with the record appended": KillPoint(_APPEND, "after", 3),
    "with a block committed": KillPoint("geo_assets.engine.writer.commit_batch", "after"),
    "in the release's transaction": KillPoint(f"{_RELEASE}._record", "after"),
    "with the release not copied": KillPoint(f"{_RELEASE}.copy_journal", "before", 2),
    "with some files published": KillPoint(
        "geo_assets.storage.backends.folder.write_whole", "after", 2
    ),
}
VECTOR_KILL_POINTS = {
    "with the features stored": KillPoint(f"{_INGEST}.store_features", "after"),
    "with the features recorded": KillPoint(f"{_INGEST}.record_features", "after"),
}
_PUBLISHING = "geo_assets.publish.publishing"
APPROVAL_KILL_POINTS = {
    "in the approval's transaction": KillPoint(_APPEND, "after"),
    "with the approval not copied": KillPoint(
        "geo_assets.publish.decisions.copy_journal", "before"
    ),
    "with some files published": KILL_POINTS["with some files published"],
    "before the purge": KillPoint(f"{_PUBLISHING}.notify", "before"),
    "with the purge not recorded": KillPoint(f"{_PUBLISHING}.notify", "after"),
}

BUILD_LOCK = "geo_assets.operations.build.build_lock"
"""Replace this to let two builds of one layer run at once."""
WORKER_JOB = "geo_assets.engine.sink.Sink.put_job"
"""The function that a worker process runs for each metatile."""

"""Keeping in the store all that the database can be rebuilt from."""

import json
from contextlib import suppress
from itertools import compress

from geo_assets.core.errors import LineageError
from geo_assets.core.keys import sha256
from geo_assets.ledger import journal
from geo_assets.ledger.losses import record_losses
from geo_assets.ledger.manifest import JournalRecord, manifests_of, rewrite_manifest
from geo_assets.sql import Connection
from geo_assets.sql.locks import holding
from geo_assets.storage.store import Store


def copy_journal(connection: Connection, store: Store) -> None:
    """Give the store the records that it lacks.

    A commit stores its manifest first. So a store without it has been lost, or put back to an
    earlier state, and whatever else went with it is marked to be built again.
    """
    with holding(connection, journal.COPY_LOCK):
        copied, searched = journal.check_store(connection, store), set()
        while links := journal.links_after(connection, copied):
            commits = {name: record for link in links for name, record in _manifests_in(link)}
            sizes = store.sizes(list(commits))
            for name, record in compress(commits.items(), (not size for size in sizes)):
                if record["layer"] not in searched:  # First: the manifest's absence is the sign.
                    record_losses(connection, store, record["layer"])
                    searched.add(record["layer"])
                rewrite_manifest(connection, store, record, name)
            store.put_durably(journal.as_segment(links))
            copied = links[-1].number


def _manifests_in(link: journal.Link) -> list[tuple[str, JournalRecord]]:
    """Each name, with the record. Refuses one that would spoil the copy."""
    with suppress(*journal.MALFORMED):
        record = json.loads(link.record)
        if sha256(link.previous_hash + link.record) == link.hash:
            return [(name, record) for name in manifests_of(record)]
    raise LineageError(
        f"Record {link.number} of audit_log was not made by a commit, and is not copied to the "
        "store.\nRun `geo-assets audit`, and then `geo-assets recover` into an empty database."
    )

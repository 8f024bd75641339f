"""Copy the journal to the store, so that a lost database can be rebuilt from the store alone."""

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
    """Write to the store the journal records that only the database has.

    This also detects a store that was lost or restored from an old backup. Every commit stores its
    manifest first, so a record whose manifest is missing shows that objects have disappeared. The
    layer's lost tiles are then marked to be built again, and the manifest is rewritten.

    Raises:
        StoreError: If the store has records that the database lacks.
        LineageError: If a record in the database has been tampered with.
    """
    with holding(connection, journal.COPY_LOCK):
        copied, checked_layers = journal.check_store(connection, store), set[str]()
        while links := journal.links_after(connection, copied):
            records = {name: record for link in links for name, record in _manifests_in(link)}
            sizes = store.sizes(list(records))
            for name, record in compress(records.items(), (not size for size in sizes)):
                # The losses are recorded first, because the missing manifest is the only sign of
                # them, and a crash after rewriting it would hide them.
                if (layer_name := record["layer"]) and layer_name not in checked_layers:
                    record_losses(connection, store, layer_name)
                    checked_layers.add(layer_name)
                rewrite_manifest(connection, store, record, name)
            store.put_durably(journal.as_segment(links))
            copied = links[-1].number


def _manifests_in(link: journal.Link) -> list[tuple[str, JournalRecord]]:
    """Return the name of each manifest that a record refers to, paired with the parsed record.

    Raises:
        LineageError: If the record is malformed or does not match its hash. Copying such a record
            would corrupt the store's journal.
    """
    with suppress(*journal.MALFORMED):
        record = json.loads(link.record)
        if sha256(link.previous_hash + link.record) == link.hash:
            return [(name, record) for name in manifests_of(record)]
    raise LineageError(
        f"Record {link.number} of audit_log was not made by a commit, and is not copied to the "
        "store.\nRun `geo-assets audit`, and then `geo-assets recover` into an empty database."
    )

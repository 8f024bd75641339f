"""The two copies of the hash chain: each by itself, and one against the other."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from geo_assets.core.keys import canonical_json, sha256
from geo_assets.ledger import journal
from geo_assets.lineage.audit.finding import Finding
from geo_assets.sql import Connection, query
from geo_assets.storage.store import Store

_NUMBER = re.compile(rb',"number":\d+')


class Summary(NamedTuple):
    hash: bytes
    content: bytes
    """A digest without the record's number, by which it is known when others have been moved."""


def own_chain(connection: Connection) -> tuple[list[Summary], list[Finding]]:
    """The database's, and the first place at which it does not hold together."""
    chain, findings, previous = list[Summary](), list[Finding](), journal.START
    with connection.cursor("chain") as rows:
        for number, row in enumerate(rows.execute(query("whole_chain")), 1):
            # Keys are sorted, so the columns that are copied from a record stand together in it.
            columns = canonical_json({"kind": row.kind, "layer": row.layer, "number": number})
            linked = (row.previous_hash, row.hash) == (previous, sha256(previous + row.record))
            if not findings and not (
                linked and row.number == number and columns[1:-1] in row.record
            ):
                findings.append(Finding(number, "changed", "the chain in audit_log breaks here"))
            chain.append(_summary(row.hash, row.record))
            previous = row.hash
    return chain, findings


def stored_chain(store: Store) -> tuple[list[Summary], list[Finding]]:
    """The store's, as far as it holds together."""
    chain = []
    try:
        for link in journal.read(store):
            chain.append(_summary(link.hash, link.record))
    except journal.JournalDamaged as damage:
        return chain, [Finding(damage.number, "changed", f"in the store, {damage.cause}")]
    return chain, []


def compare_chains(ours: Sequence[Summary], theirs: Sequence[Summary]) -> Iterator[Finding]:
    """The first difference. After it every hash differs."""
    a, b = [link.content for link in ours], [link.content for link in theirs]
    shared = min(len(a), len(b))
    at = next((at for at in range(shared) if a[at] != b[at]), shared)
    if at == len(a) == len(b):
        return
    if at == len(b):
        cause = "the store lacks it: it was inserted, or its run died before copying it"
        yield Finding(at + 1, "inserted", cause)
    elif at == len(a) or a[at] in b[at + 1 :]:
        yield Finding(at + 1, "removed", "the store has it, and audit_log does not have it here")
    elif b[at] in a[at + 1 :]:
        yield Finding(at + 1, "inserted", "audit_log has a record here that the store does not")
    else:
        yield Finding(at + 1, "changed", "it differs between audit_log and the store")


def _summary(link: bytes, record: bytes) -> Summary:
    return Summary(link, sha256(_NUMBER.sub(b"", record, count=1)))

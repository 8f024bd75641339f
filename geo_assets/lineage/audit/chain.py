"""Check the journal's hash chain in the database and in the store, and compare the two copies."""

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
    """The digests of one journal record."""

    hash: bytes
    content: bytes
    """The record's digest without its number, which identifies it even if it has been moved."""


def own_chain(connection: Connection) -> tuple[list[Summary], list[Finding]]:
    """Return the database's chain, and a finding for the first broken link in it."""
    chain, findings, previous = list[Summary](), list[Finding](), journal.START
    with connection.cursor("chain") as rows:
        for number, row in enumerate(rows.execute(query("whole_chain")), 1):
            # A record's keys are sorted, so these three are adjacent in its JSON.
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
    """Return the store's chain up to its first broken link, and a finding for that link."""
    chain = []
    try:
        for link in journal.read(store):
            chain.append(_summary(link.hash, link.record))
    except journal.JournalDamaged as damage:
        return chain, [Finding(damage.number, "changed", f"in the store, {damage.cause}")]
    return chain, []


def compare_chains(ours: Sequence[Summary], theirs: Sequence[Summary]) -> Iterator[Finding]:
    """Yield the first difference between the chains. Every hash after it differs too."""
    our_digests, their_digests = [link.content for link in ours], [link.content for link in theirs]
    shared = min(len(our_digests), len(their_digests))
    index = next(
        (index for index in range(shared) if our_digests[index] != their_digests[index]), shared
    )
    if index == len(our_digests) == len(their_digests):
        return
    if index == len(their_digests):
        cause = "the store lacks it: it was inserted, or its run died before copying it"
        yield Finding(index + 1, "inserted", cause)
    elif index == len(our_digests) or our_digests[index] in their_digests[index + 1 :]:
        yield Finding(index + 1, "removed", "the store has it, and audit_log does not have it here")
    elif their_digests[index] in our_digests[index + 1 :]:
        yield Finding(index + 1, "inserted", "audit_log has a record here that the store does not")
    else:
        yield Finding(index + 1, "changed", "it differs between audit_log and the store")


def _summary(link: bytes, record: bytes) -> Summary:
    return Summary(link, sha256(_NUMBER.sub(b"", record, count=1)))

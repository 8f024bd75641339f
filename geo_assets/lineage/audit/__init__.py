"""Checking the database against the journal in the store."""

from dataclasses import dataclass

from geo_assets.core.errors import StoreError
from geo_assets.ledger import journal
from geo_assets.lineage.audit.chain import compare_chains, own_chain, stored_chain
from geo_assets.lineage.audit.finding import Finding
from geo_assets.lineage.audit.tables import compare_tables, unguarded_tables
from geo_assets.sql import Connection, snapshot
from geo_assets.sql.locks import is_held
from geo_assets.storage.store import Store

_MOST_FINDINGS = 100


@dataclass(frozen=True, slots=True)
class Audit:
    intact: bool
    records: int
    head: str | None
    """The hash of the last record that both the store and the database have."""
    uncopied: int
    """Records of runs under way, which the store does not vouch for yet."""
    findings: list[Finding]
    """In the order of the records; at most 100."""


def audit_database(connection: Connection, store: Store, kept_head: str | None = None) -> Audit:
    """`kept_head` is a hash, or the start of one, that was printed at a release."""
    # A record reaches the database first and the store later, while its writer holds the lock.
    # So the store is looked at before the snapshot, and again after asking for the lock.
    tiles = journal.length(store)
    with snapshot(connection):
        ours, findings = own_chain(connection)
        is_writing = is_held(connection, journal.WRITER_LOCK)
        theirs, damage = stored_chain(store)
        if ours and not (theirs or damage or is_writing):
            raise StoreError(
                f"The store at {store.uri()} has no journal, so nothing vouches for the database.\n"
                "Mount or restore it, or correct store in the project file."
            )
        if kept_head and not any(link.hash.hex().startswith(kept_head) for link in theirs):
            cause = f"no record has the hash {kept_head}; unless it is mistaken, history differs"
            findings.append(Finding(None, "changed", cause))
        theirs = theirs[: max(tiles, len(ours))]
        vouched = ours[: len(theirs)] if damage or is_writing else ours
        findings = [*compare_chains(vouched, theirs), *findings, *damage]
        findings += compare_tables(connection, store, len(theirs))
        findings += unguarded_tables(connection)
    findings.sort(key=lambda finding: finding.record or len(ours) + len(theirs) + 1)
    agreed = [a.hash.hex() for a, b in zip(ours, theirs, strict=False) if a.hash == b.hash]
    return Audit(
        intact=not findings,
        records=len(ours),
        head=agreed[-1] if agreed else None,
        uncopied=max(len(ours) - len(theirs), 0) if is_writing else 0,
        findings=findings[:_MOST_FINDINGS],
    )

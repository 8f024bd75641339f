"""Check the database's history against the journal in the store."""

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
    """The result of an audit."""

    intact: bool
    """Whether the audit found nothing wrong."""
    records: int
    """The number of records in the database's journal."""
    head: str | None
    """The hash of the last record that both the store and the database have."""
    uncopied: int
    """The number of records that running builds have not copied to the store yet."""
    findings: list[Finding]
    """The first 100 findings, in the order of their records."""


def audit_database(connection: Connection, store: Store, kept_head: str | None = None) -> Audit:
    """Compare the database's journal and tables with the store's journal.

    Args:
        kept_head: A journal hash that was printed at a release, or a prefix of one. The store's
            journal must contain it.

    Raises:
        StoreError: If the database has a journal and the store has none.
    """
    # A record reaches the database first and the store later, while its writer holds the lock.
    # So the store is read before the snapshot is taken, and again after the lock is checked.
    length_before = journal.length(store)
    with snapshot(connection):
        ours, findings = own_chain(connection)
        is_writing = is_held(connection, journal.WRITER_LOCK)
        theirs, damage = stored_chain(store)
        if ours and not (theirs or damage or is_writing):
            raise StoreError(
                f"The store at {store.uri()} has no journal, so the database cannot be audited.\n"
                "Mount or restore it, or correct store in the project file."
            )
        if kept_head and not any(link.hash.hex().startswith(kept_head) for link in theirs):
            cause = f"no record has the hash {kept_head}; unless it is mistaken, history differs"
            findings.append(Finding(None, "changed", cause))
        theirs = theirs[: max(length_before, len(ours))]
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

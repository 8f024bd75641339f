"""The dataset IO manager: keyed storage, a ledger and lineage for any asset of a user's."""

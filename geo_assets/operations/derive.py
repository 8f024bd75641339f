"""Recording a derivation that was carried out elsewhere."""

from collections.abc import Iterable, Mapping

from geo_assets.core.errors import LineageError
from geo_assets.engine.descriptions import file_metadata, given_as
from geo_assets.ledger import journal
from geo_assets.ledger.backup import copy_journal
from geo_assets.ledger.rows import Author
from geo_assets.lineage.derivation import Draft, Method
from geo_assets.lineage.models import Dataset, Known, Source
from geo_assets.lineage.records import Record, file_name, load_records
from geo_assets.project import Project
from geo_assets.sql.database import Database
from geo_assets.storage.stores import store_of


def record_derivation(
    project: Project,
    *,
    algorithm: str,
    version: str,
    product: Dataset,
    inputs: Iterable[Source | Known] = (),
    references: Iterable[Source | Known] = (),
    parameters: Mapping[str, object] | None = None,
    actor: str | None = None,
    run_id: str | None = None,
) -> Record:
    """Record sources, a step, its product and their edges: all of them, or none.

    Returns the product's record. The same call again returns the same, and adds nothing.
    """
    if not isinstance(product, Dataset):
        raise LineageError("product is not a Dataset.\nGive geo_assets.Dataset(path).")
    method = Method(algorithm, version, {} if parameters is None else parameters)
    given, facts = given_as(inputs, references, project.s3), file_metadata(product, project.s3)
    author, store = Author(run_id, actor) if actor else Author(run_id), store_of(project)
    with Database.of(project).connect() as connection:
        journal.check_store(connection, store)
        with connection.transaction():
            draft = Draft(connection, author)
            id_ = draft.add_step(method, given, product.label or file_name(facts.uri), facts)
            draft.commit()
        copy_journal(connection, store)
        return load_records(connection, [id_])[id_]

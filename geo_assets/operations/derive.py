"""Record in the lineage a processing step that was carried out outside geo-assets."""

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
    """Record that a dataset was made from some inputs, for example by your own script.

    The sources, the step and the product are recorded in one transaction. Repeating a call adds
    nothing and returns the same record. A file whose `sha256` is not given is read and hashed.

    Args:
        project: The project, from `load_project`.
        algorithm: The name of the program or method. It must not start with "geo-assets.".
        version: The version of that program or method.
        product: The file that the step made.
        inputs: What the product was made from. Each item is a `Source`, a record that an earlier
            call returned, or the id of such a record.
        references: What the step only consulted, in the same forms as `inputs`.
        parameters: The step's settings, as values that JSON can hold.
        actor: Who carried out the step. The default is USER@HOST of this process.
        run_id: The id of the Dagster run that carried out the step, if there was one.

    Returns:
        The product's record, which a later call can take as an input.

    Raises:
        GeoAssetsError: If an argument is invalid, a file cannot be read, an id has no record, or
            the database or the store cannot be reached.
    """
    if not isinstance(product, Dataset):
        raise LineageError("product is not a Dataset.\nGive geo_assets.Dataset(path).")
    method = Method(algorithm, version, {} if parameters is None else parameters)
    step_inputs = given_as(inputs, references, project.s3)
    metadata = file_metadata(product, project.s3)
    author, store = Author(run_id, actor) if actor else Author(run_id), store_of(project)
    with Database.of(project).connect() as connection:
        journal.check_store(connection, store)
        with connection.transaction():
            draft = Draft(connection, author)
            label = product.label or file_name(metadata.uri)
            id_ = draft.add_step(method, step_inputs, label, metadata)
            draft.commit()
        copy_journal(connection, store)
        return load_records(connection, [id_])[id_]

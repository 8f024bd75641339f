"""Define the steps behind a layer's assets, and report their failures to users and monitors."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import dagster as dg

from geo_assets.core.errors import DatabaseError, GeoAssetsError, Superseded
from geo_assets.core.locations import redacted
from geo_assets.engine.context import Engine
from geo_assets.ledger.health import record_failure
from geo_assets.orchestration.assets.specs import AssetName
from geo_assets.orchestration.dagster_internals.runs import replace_failure_message
from geo_assets.orchestration.layer_handle import LayerHandle
from geo_assets.sql.database import Database

_ATTRIBUTES = (
    *("key", "deps", "description", "group_name", "code_version", "owners", "metadata", "tags"),
    *("partitions_def", "automation_condition", "freshness_policy"),
)


def layer_asset(
    handle: LayerHandle, name: AssetName, **options: Any
) -> Callable[[Callable[..., Any]], dg.AssetsDefinition]:
    """Return a decorator like `dagster.asset`, which takes the asset's attributes from its spec."""
    attributes = {attribute: getattr(handle.specs[name], attribute) for attribute in _ATTRIBUTES}
    decorator: Callable[[Callable[..., Any]], dg.AssetsDefinition] = dg.asset(
        **attributes, required_resource_keys={handle.engine_key}, **options
    )
    return decorator


@contextmanager
def layer_step(context: dg.AssetExecutionContext, handle: LayerHandle) -> Iterator[Engine]:
    """Yield the engine for the body of one of the layer's assets, and report any failure in it."""
    engine: Engine = getattr(context.resources, handle.engine_key)
    is_scenes = context.asset_key == handle.key("scenes")
    with reporting_failure(
        context.instance, context.run.run_id, engine.database, handle.name, in_ingestion=is_scenes
    ):
        yield engine


@contextmanager
def reporting_failure(
    instance: dg.DagsterInstance,
    run_id: str,
    database: Database,
    layer_name: str,
    *,
    in_ingestion: bool = False,
) -> Iterator[None]:
    """Make an error in the block the run's last message and the layer's latest failure."""
    try:
        yield
    except Exception as error:
        is_ours = isinstance(error, GeoAssetsError)
        message = str(error) if is_ours else redacted(f"{type(error).__name__}: {error}")
        replace_failure_message(instance, run_id, message)
        if not isinstance(error, Superseded | DatabaseError):
            with suppress(DatabaseError), database.connect() as connection:
                record_failure(connection, layer_name, message, in_ingestion=in_ingestion)
        raise

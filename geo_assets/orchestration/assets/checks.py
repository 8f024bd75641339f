"""A layer's asset checks, which sit on its release."""

from collections.abc import Callable, Iterator

import dagster as dg

from geo_assets.ledger.status import layer_state
from geo_assets.maintenance.checks import check_all
from geo_assets.orchestration.assets.names import asset_key, own_name
from geo_assets.orchestration.layer_handle import LayerHandle
from geo_assets.project import Layer
from geo_assets.publish.completeness import why_incomplete
from geo_assets.sql import Connection
from geo_assets.sql.database import Database
from geo_assets.storage.store import Store

VERIFIED = "verified"

Check = Callable[[Connection, Layer], dg.AssetCheckResult]


def complete(connection: Connection, layer: Layer) -> dg.AssetCheckResult:
    """The newest revision has nothing pending, and is released and published."""
    state, reason = layer_state(connection, layer.name), why_incomplete(connection, layer)
    return dg.AssetCheckResult(
        check_name="complete",
        passed=reason is None,
        description=f"Layer {layer.name} is behind: {reason}." if reason else None,
        metadata={
            "revision": state.revision,
            "release": state.release,
            "pending": state.pending,
        },
    )


def fresh(connection: Connection, layer: Layer) -> dg.AssetCheckResult:
    """There is a watermark, and it is no older than the layer's max_age."""
    state, limit = layer_state(connection, layer.name), layer.settings.max_age
    return dg.AssetCheckResult(
        check_name="fresh",
        passed=state.is_fresh(limit),
        severity=dg.AssetCheckSeverity.WARN,
        metadata={
            "watermark": state.watermark and dg.MetadataValue.timestamp(state.watermark),
            "age_seconds": None if (age := state.age) is None else int(age.total_seconds()),
            "max_age": None if limit is None else str(limit),
        },
    )


def verification_check(layer: LayerHandle) -> dg.AssetChecksDefinition:
    """Apart from the others, since its cost follows the layer's size and not a change's."""

    @dg.asset_check(asset=asset_key(layer.name, "release"), name=VERIFIED)
    def verified(
        postgis: dg.ResourceParam[Database], tile_store: dg.ResourceParam[Store]
    ) -> dg.AssetCheckResult:
        """`geo-assets verify` finds nothing missing, extra or of the wrong size."""
        with postgis.connect() as connection:
            found = check_all(connection, tile_store, [layer.load()])
        lines = [*(f"{one.kind} {one.subject}: {one.where}" for one in found.shown), *found.notes]
        return dg.AssetCheckResult(
            passed=not found.counts,
            description="Run `geo-assets verify --repair`." if found.counts else None,
            metadata={**found.counts, "findings": dg.MetadataValue.text("\n".join(lines[:20]))},
        )

    return verified


def layer_checks(layer: LayerHandle) -> dg.AssetChecksDefinition:
    release, checks = asset_key(layer.name, "release"), (complete, fresh)

    @dg.multi_asset_check(
        name=own_name(layer.name, "checks"),
        specs=[dg.AssetCheckSpec(c.__name__, asset=release, description=c.__doc__) for c in checks],
        can_subset=True,
    )
    def evaluate(
        context: dg.AssetCheckExecutionContext, postgis: dg.ResourceParam[Database]
    ) -> Iterator[dg.AssetCheckResult]:
        wanted = {key.name for key in context.selected_asset_check_keys}
        with postgis.connect() as connection:
            yield from (c(connection, layer.load()) for c in checks if c.__name__ in wanted)

    return evaluate

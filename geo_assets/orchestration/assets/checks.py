"""Define the asset checks on a layer's `release`: `complete`, `fresh` and `verified`."""

from collections.abc import Iterator

import dagster as dg

from geo_assets.ledger.status import layer_state
from geo_assets.maintenance.checks import check_all
from geo_assets.orchestration.assets.names import asset_key, definition_name
from geo_assets.orchestration.layer_handle import LayerHandle
from geo_assets.project import Layer
from geo_assets.publish.completeness import why_incomplete
from geo_assets.sql import Connection
from geo_assets.sql.database import Database
from geo_assets.storage.store import Store


def complete(connection: Connection, layer: Layer) -> dg.AssetCheckResult:
    """Check that the newest revision has no pending work, and is released and published."""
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
    """Check that the layer has a watermark, and that it is no older than the setting `max_age`."""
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


def verification_check(handle: LayerHandle) -> dg.AssetChecksDefinition:
    """Define the check `verified`.

    It looks at the whole layer, however small the last change was. It is defined separately from
    the other checks so that it can run nightly instead of with each release.
    """

    @dg.asset_check(asset=asset_key(handle.name, "release"), name="verified")
    def verified(
        postgis: dg.ResourceParam[Database], tile_store: dg.ResourceParam[Store]
    ) -> dg.AssetCheckResult:
        """Check that `geo-assets verify` finds nothing missing, extra or of the wrong size."""
        with postgis.connect() as connection:
            findings = check_all(connection, tile_store, [handle.load()])
        lines = [f"{finding.kind} {finding.subject}: {finding.where}" for finding in findings.shown]
        text = dg.MetadataValue.text("\n".join([*lines, *findings.notes][:20]))
        return dg.AssetCheckResult(
            passed=not findings.counts,
            description="Run `geo-assets verify --repair`." if findings.counts else None,
            metadata={**findings.counts, "findings": text},
        )

    return verified


def release_checks(handle: LayerHandle) -> dg.AssetChecksDefinition:
    """Define the checks `complete` and `fresh`, which run with each release."""
    release, checks = asset_key(handle.name, "release"), {"complete": complete, "fresh": fresh}

    @dg.multi_asset_check(
        name=definition_name(handle.name, "checks"),
        specs=[
            dg.AssetCheckSpec(name, asset=release, description=check.__doc__)
            for name, check in checks.items()
        ],
        can_subset=True,
    )
    def evaluate(
        context: dg.AssetCheckExecutionContext, postgis: dg.ResourceParam[Database]
    ) -> Iterator[dg.AssetCheckResult]:
        selected = {key.name for key in context.selected_asset_check_keys}
        with postgis.connect() as connection:
            for name, check in checks.items():
                if name in selected:
                    yield check(connection, handle.load())

    return evaluate

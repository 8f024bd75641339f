"""Define the asset checks on a layer's `release`: `complete`, `fresh` and `verified`."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC

import dagster as dg

from geo_assets.core.errors import SourceError
from geo_assets.engine.context import Engine
from geo_assets.engine.polling import poll_source
from geo_assets.ledger.health import layer_health, resolve_failure
from geo_assets.ledger.status import layer_state
from geo_assets.orchestration.dagster_internals.assets import shown_check_result
from geo_assets.orchestration.layer_handle import LayerHandle
from geo_assets.project import Layer
from geo_assets.publish.completeness import why_incomplete
from geo_assets.sql import Connection


def complete(
    connection: Connection, layer: Layer, obstacle: str | None = None
) -> dg.AssetCheckResult:
    """Check that the source, as it was last polled, is built, and is published or staged."""
    state, health = layer_state(connection, layer.name), layer_health(connection, layer.name)
    reason = obstacle or why_incomplete(connection, layer) or health.difference
    description = f"Layer {layer.name} is behind: {reason.rstrip('.')}." if reason else None
    is_failing = bool(reason and health.failing)
    if is_failing:
        description = f"{health.failure}\n{description}"
    elif state.is_held:
        held = ", ".join(state.held_periods)
        where = f"in {held}" if held else f"to release {state.release}"
        description = (
            f"Layer {layer.name} is rolled back {where}.\n"
            f"Run `geo-assets rollback {layer.name} --resume` to serve the newest release."
        )
    staged = state.staged and f"Release {state.staged} of {layer.name} is staged for approval."
    return dg.AssetCheckResult(
        check_name="complete",
        passed=description is None,
        description=description or staged or None,
        # Every delivery makes a layer behind for a while, which is no reason for an alert.
        severity=dg.AssetCheckSeverity.ERROR if is_failing else dg.AssetCheckSeverity.WARN,
        metadata={
            "revision": state.revision,
            "release": state.release,
            "staged": state.staged,
            "pending": state.pending,
        },
    )


def fresh(connection: Connection, layer: Layer) -> dg.AssetCheckResult:
    """Check that the layer has a watermark, and serves one no older than the setting `max_age`."""
    state, limit = layer_state(connection, layer.name), layer.settings.max_age
    is_fresh = state.is_fresh(limit)
    description = (
        f"Layer {layer.name} {'serves nothing' if state.newest else 'has no watermark'} yet."
    )
    if watermark := state.served_watermark:
        description = (
            f"The watermark of layer {layer.name}, {watermark.astimezone(UTC):%F %T} UTC, "
            f"is older than its max_age of {limit}."
        )
    return dg.AssetCheckResult(
        check_name="fresh",
        passed=is_fresh,
        description=None if is_fresh else description,
        severity=dg.AssetCheckSeverity.WARN,
        metadata={
            "watermark": watermark and dg.MetadataValue.timestamp(watermark),
            "age_seconds": None if (age := state.age) is None else int(age.total_seconds()),
            "max_age": None if limit is None else str(limit),
        },
    )


def report_checks(
    instance: dg.DagsterInstance, connection: Connection, handle: LayerHandle, layer: Layer | None
) -> None:
    """Evaluate `complete` and `fresh` without a run, and report a result that the UI lacks.

    Args:
        layer: The layer's current settings, or None if they cannot be loaded.
    """
    obstacle, layer = None if layer else "its settings cannot be loaded", layer or handle.declared
    for result in (completeness := complete(connection, layer, obstacle), fresh(connection, layer)):
        key = dg.AssetCheckKey(handle.key("release"), str(result.check_name))
        shown = shown_check_result(instance, key)
        if not shown or (shown.passed, shown.description) != (result.passed, result.description):
            instance.report_runless_asset_event(
                dg.AssetCheckEvaluation(
                    asset_key=key.asset_key,
                    check_name=key.name,
                    passed=result.passed,
                    metadata=result.metadata,
                    severity=result.severity,
                    description=result.description,
                )
            )
    if completeness.passed:
        resolve_failure(connection, layer.name)


def verification_check(handle: LayerHandle) -> dg.AssetChecksDefinition:
    """Define the check `verified`.

    It looks at the whole layer, however small the last change was. It is defined separately from
    the other checks so that it can run nightly instead of with each release.
    """

    @dg.asset_check(
        asset=handle.key("release"), name="verified", required_resource_keys={handle.engine_key}
    )
    def verified(context: dg.AssetCheckExecutionContext) -> dg.AssetCheckResult:
        """Check that `geo-assets verify` finds nothing missing, extra or of the wrong size."""
        from geo_assets.maintenance.checks import check_all  # Most runs do not need it.

        engine: Engine = getattr(context.resources, handle.engine_key)
        with engine.database.connect() as connection:
            findings = check_all(connection, engine.database, engine.store, [handle.load()])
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
    release, checks = handle.key("release"), {"complete": complete, "fresh": fresh}

    @dg.multi_asset_check(
        name=handle.definition_name("checks"),
        specs=[
            dg.AssetCheckSpec(name, asset=release, description=check.__doc__)
            for name, check in checks.items()
        ],
        can_subset=True,
        required_resource_keys={handle.engine_key},
    )
    def evaluate(context: dg.AssetCheckExecutionContext) -> Iterator[dg.AssetCheckResult]:
        selected = {key.name for key in context.selected_asset_check_keys}
        engine: Engine = getattr(context.resources, handle.engine_key)
        with engine.database.connect() as connection:
            if "complete" in selected and "release" not in handle.assets_of(context.run):
                with suppress(SourceError):  # The poll records it, and the check then fails.
                    poll_source(connection, handle.load(), every_file=True)
            for name, check in checks.items():
                if name in selected:
                    yield check(connection, handle.load())

    return evaluate

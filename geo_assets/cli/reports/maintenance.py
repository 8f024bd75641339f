"""Reports on checking, recovering, rolling back and collecting."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from geo_assets.cli.reports import count
from geo_assets.cli.reports.layers import describe_hold, describe_status
from geo_assets.core.json_output import timestamp

if TYPE_CHECKING:
    from geo_assets.operations.gc import Collection
    from geo_assets.operations.recover import Recovery
    from geo_assets.operations.releases import History
    from geo_assets.operations.verify import Verification

_SHOWN = 5


def describe_verification(result: "Verification", *, deep: bool, repair: bool) -> Iterator[str]:
    for sort, number in result.repaired.items():
        yield f"Repaired {count(number, sort)}."
    for sort, number in result.counts.items():
        yield f"{count(number, sort)}:"
        named = [one for one in result.findings if f"{one.kind} {one.subject}" == sort][:_SHOWN]
        yield from (
            f"  {one.layer}: {one.where}" if one.layer else f"  {one.where}" for one in named
        )
        if number > len(named):
            yield f"  and {number - len(named):,} more"
    yield from result.notes
    if result.intact:
        yield f"Ledger, store and published files agree in {'digests' if deep else 'sizes'}."
    elif not repair:
        yield f"Run `geo-assets verify {'--deep ' * deep}--repair` to mend them."


def describe_recovery(result: "Recovery") -> Iterator[str]:
    if result.records:
        yield f"Restored {count(result.records, 'record')} from the store's journal."
    else:
        yield "The database had every record. Its current state was worked out again."
    for name, status in result.layers.items():
        yield from describe_status(name, status)


def describe_history(history: "History") -> Iterator[str]:
    if not history.releases:
        yield f"{history.layer} has no release yet."
        return
    yield f"{'release':>7}  {'released':20}  {'tiles':>11}  {'':7}  changes"
    recipe = history.releases[0].recipe_version
    for one in history.releases:
        scenes = {"added": one.added, "corrected": one.corrected, "withdrawn": one.withdrawn}
        thing = one.counted.removesuffix("s")
        changes = [f"{count(number, thing)} {kind}" for kind, number in scenes.items() if number]
        changes += ["new recipe"] * (one.recipe_version != recipe)
        state = "served" if one.served else "kept" if one.kept else "expired"
        yield (
            f"{one.release:7}  {timestamp(one.released_at)}  {one.tiles:11,}  {state:7}  "
            f"{', '.join(changes) or f'no {thing} differs'}"
        )
        recipe = one.recipe_version
    if history.held:
        yield describe_hold(history.layer, history.release)


def describe_serving(history: "History") -> Iterator[str]:
    yield f"{history.layer}: release {history.release} is served and published."
    if history.held:
        yield describe_hold(history.layer, history.release)


def describe_collection(result: "Collection") -> Iterator[str]:
    for layer, releases in result.expired.items():
        if releases:
            verb = "would expire" if result.dry_run else "expired"
            numbers = ", ".join(map(str, releases))
            yield f"{layer}: {count(len(releases), 'release')} {verb}: {numbers}."
    verb = "Would remove" if result.dry_run else "Removed"
    yield f"{verb} {count(result.objects, 'object')}, {result.bytes / 1e6:,.1f} MB."
    if result.dropped:
        yield f"Not in the project, and left: {', '.join(result.dropped)}. --dropped removes them."

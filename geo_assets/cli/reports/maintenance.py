"""Format the reports of `verify`, `recover`, `history`, `gc` and the decisions."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from geo_assets.cli.reports import count
from geo_assets.cli.reports.layers import describe_hold, describe_staged, describe_status
from geo_assets.cli.reports.provenance import describe_decision
from geo_assets.core.json_output import timestamp
from geo_assets.core.periods import pyramid_name

if TYPE_CHECKING:
    from geo_assets.operations.gc import Collection
    from geo_assets.operations.recover import Recovery
    from geo_assets.operations.releases import History
    from geo_assets.operations.verify import Verification

_EXAMPLES_SHOWN = 5


def describe_verification(result: "Verification", *, deep: bool, repair: bool) -> Iterator[str]:
    """List what was repaired, and a few examples of each type of problem that remains."""
    for problem, number in result.repaired.items():
        yield f"Repaired {count(number, problem)}."
    for problem, number in result.counts.items():
        yield f"{count(number, problem)}:"
        findings = (item for item in result.findings if f"{item.kind} {item.subject}" == problem)
        examples = list(findings)[:_EXAMPLES_SHOWN]
        for finding in examples:
            yield f"  {finding.layer}: {finding.where}" if finding.layer else f"  {finding.where}"
        if number > len(examples):
            yield f"  and {number - len(examples):,} more"
    yield from result.notes
    if result.intact:
        compared = "digests" if deep else "sizes"
        yield f"The database, the store and the published files agree, judging by file {compared}."
    elif not repair:
        yield f"Run `geo-assets verify {'--deep ' * deep}--repair` to repair these problems."


def describe_recovery(result: "Recovery") -> Iterator[str]:
    if result.records:
        yield f"Restored {count(result.records, 'record')} from the store's journal."
    else:
        yield "The database already had every record. Each layer's state was recomputed from them."
    for name, status in result.layers.items():
        yield from describe_status(name, status)


def describe_history(history: "History") -> Iterator[str]:
    """Format the releases as a table, oldest first."""
    if not history.releases:
        yield f"{history.layer} has no release yet."
        return
    yield f"{'release':>7}  {'released':20}  {'tiles':>11}  {'':8}  changes"
    recipe = history.releases[0].recipe_version
    for past in history.releases:
        counts = {"added": past.added, "corrected": past.corrected, "withdrawn": past.withdrawn}
        noun = past.counted.removesuffix("s")
        changes = [f"{count(number, noun)} {kind}" for kind, number in counts.items() if number]
        if past.settings:
            news = "new recipe" if past.recipe_version != recipe else "new settings"
            changes.append(f"{news} ({', '.join(past.settings)})")
        state = "served" if past.served else "kept" if past.kept else "expired"
        state = past.review if past.kept and past.review in ("staged", "rejected") else state
        yield (
            f"{past.release:7}  {timestamp(past.released_at)}  {past.tiles:11,}  {state:8}  "
            f"{', '.join(changes) or f'no {noun} differs'}"
        )
        recipe = past.recipe_version
    yield from map(describe_decision, history.decisions)
    if history.staged:
        yield describe_staged(history.layer, history.staged, history.period)
    if history.held and not history.periods:
        yield describe_hold(history.layer, history.release, history.period)
    for period, part in (history.periods or {}).items():
        yield f"\n{period}"
        yield from describe_history(part)


def describe_serving(history: "History") -> Iterator[str]:
    """Say which release is served after a decision, and whether it is held."""
    name = pyramid_name(history.layer, history.period)
    yield f"{name}: release {history.release} is served and published."
    if history.held:
        yield describe_hold(history.layer, history.release, history.period)
    if history.staged:
        yield describe_staged(history.layer, history.staged, history.period)


def describe_rejection(history: "History") -> Iterator[str]:
    """Say which release was rejected last, and which is still served."""
    parts = [history, *(history.periods or {}).values()]
    last = max((each for part in parts for each in part.decisions), key=lambda each: each.at)
    what = "The staged releases are" if history.periods else f"Release {last.release} is"
    served = f"Release {history.release} is still served." if history.release else "None is served."
    served = "What is served has not changed." if history.periods else served
    yield f"{pyramid_name(history.layer, history.period)}: {what} rejected. {served}"
    yield "The next release will hold the same changes, unless you correct the source first."


def describe_collection(result: "Collection") -> Iterator[str]:
    """Say which releases `gc` expired, and how much it deleted."""
    for layer, releases in result.expired.items():
        if releases:
            verb = "would expire" if result.dry_run else "expired"
            numbers = ", ".join(map(str, releases))
            yield f"{layer}: {count(len(releases), 'release')} {verb}: {numbers}."
    verb = "Would remove" if result.dry_run else "Removed"
    yield f"{verb} {count(result.objects, 'object')}, {result.bytes / 1e6:,.1f} MB."
    if result.dropped:
        yield (
            "The store still has tiles of layers that are no longer in the project: "
            f"{', '.join(result.dropped)}. Add --dropped to remove them."
        )

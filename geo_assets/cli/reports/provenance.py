"""Format the reports of `explain`, `impact`, `audit` and `lineage`."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING
from uuid import UUID

from geo_assets.cli.reports import count
from geo_assets.cli.reports.features import describe_features
from geo_assets.core.json_output import timestamp
from geo_assets.core.locations import location_of
from geo_assets.core.periods import pyramid_name

if TYPE_CHECKING:
    from geo_assets.core.grid import Bounds
    from geo_assets.ledger.decisions import Decision
    from geo_assets.lineage.audit import Audit
    from geo_assets.lineage.explain import Explanation, TileSource
    from geo_assets.lineage.graph import Graph
    from geo_assets.lineage.impact import Impact
    from geo_assets.lineage.records import Record, RecordedStep

_FINDINGS_SHOWN = 10
_PAST_TENSES = {
    "approve": "approved",
    "reject": "rejected",
    "rollback": "rolled back to",
    "resume": "resumed at",
}


def describe_explanation(answer: "Explanation") -> Iterator[str]:
    """Say how a tile was built, and list its sources, with their own sources indented below."""
    pixel = f", pixel {answer.pixel[0]},{answer.pixel[1]}" if answer.pixel else ""
    pixel = pixel if answer.features is None else ""
    empty = "" if answer.sha256 else " (an empty tile)"
    name = pyramid_name(answer.layer, answer.period)
    yield f"{name} {answer.tile}{pixel}, in release {answer.release}{empty}"
    yield f"  built     {timestamp(answer.built_at)} by {answer.actor}, Dagster run {answer.run_id}"
    yield f"  recipe    {answer.recipe_version[:16]}  {_settings(answer.recipe)}"
    yield f"  work key  {answer.work_key}"
    if answer.served_from:
        until = f" until {timestamp(answer.served_until)}" if answer.served_until else ""
        yield f"  served    from {timestamp(answer.served_from)}{until}"
    yield from (f"  {describe_decision(decision)}" for decision in answer.decisions)
    yield "Made from, bottom first:" if answer.features is None else "Made from, oldest first:"
    for source, depth in _with_depths(answer.sources):
        margin = "    " * depth
        yield f"  {margin}{_source_line(source)}"
        yield f"  {margin}  {_step_line(source.step) if source.step else location_of(source.uri)}"
        if source.collar:
            yield "    Its collar was removed."
        if source.balance:
            yield f"    balanced with {_settings(source.balance)}"
        if source.built_from:
            yield f"    The build read the same bytes under an earlier record, {source.built_from}."
    if answer.features is not None:
        names = {source.id: f"{source.name} {source.sha256[:8]}" for source in answer.sources}
        yield from describe_features(answer.features, names)


def describe_decision(decision: "Decision") -> str:
    verb = _PAST_TENSES[decision.action]
    reason = f": {' '.join(decision.reason.split())}" if decision.reason else "."
    return f"{timestamp(decision.at)}  {decision.actor} {verb} release {decision.release}{reason}"


def describe_sources(sources: Sequence["TileSource"]) -> Iterator[str]:
    return map(_source_line, sources)


def describe_impact(answer: "Impact", references: bool) -> Iterator[str]:
    for record in answer.sources:
        yield _record_line(record)
        yield f"  {location_of(record.uri)}"
    for name, layer in answer.layers.items():
        yield (
            f"Layer {name}: it is an input of {count(layer.tiles, 'served tile')}, "
            f"and is visible in {layer.used_tiles:,}."
        )
        if layer.other_tiles:
            yield f"  In other revisions it is visible in {layer.other_tiles:,} more."
        if layer.sublayers:
            yield f"  sublayers {', '.join(layer.sublayers)}"
        if layer.periods:
            yield f"  periods   {', '.join(layer.periods)}"
        yield f"  releases  {_ranges(layer.releases) or 'none'}"
        yield f"  extent    {_box(layer.extent)}"
    if answer.datasets:
        yield f"{count(len(answer.datasets), 'dataset')}:"
        yield from (f"  {_record_line(record)}" for record in answer.datasets)
    if not answer.layers and not answer.datasets:
        hint = "" if references else " Add --references to list what only consulted it."
        yield f"Nothing was derived from it.{hint}"
    if answer.copies:
        first, others = answer.copies[0], len(answer.copies) - 1
        more = f" and {count(others, 'other place')}" if others else ""
        yield (
            f"The same content is also at {location_of(first.uri)}{more}. "
            f"Run `geo-assets impact {first.sha256[:16]}` to include every copy."
        )


def describe_audit(result: "Audit") -> Iterator[str]:
    if result.intact:
        yield f"Intact: {count(result.records, 'record')} checked, and no sign of tampering."
        if result.head:
            yield f"  head {result.head}"
        if result.uncopied:
            uncopied = count(result.uncopied, "record")
            yield f"  A running build has yet to copy {uncopied} to the store."
        return
    yield "The recorded history is not intact."
    for finding in result.findings[:_FINDINGS_SHOWN]:
        where = f"record {finding.record}, " if finding.record else ""
        yield f"  {where}{finding.kind}: {finding.detail}."
    if result.findings[_FINDINGS_SHOWN:]:
        yield "  Add --json to list more findings."
    yield "Keep a copy of the database and the store as they are, before you run anything else."
    if {finding.kind for finding in result.findings} == {"removed"}:
        yield "If the database was lost or restored from a backup, run `geo-assets recover`."


def describe_records(records: Sequence["Record"], more: bool) -> Iterator[str]:
    for record in records:
        yield f"{record.kind:8}  {_record_line(record)}"
        yield f"          {location_of(record.uri)}"
    if more:
        yield f"These are the newest {len(records):,}. Raise --limit, or narrow the search."
    if not records:
        yield "No record matches."


def describe_graph(graph: "Graph") -> Iterator[str]:
    """Draw a tree for each final product, with each record's inputs beneath it."""
    inputs, drawn = graph.inputs(), set[UUID]()
    waiting = [(end.id, "primary", "", "") for end in reversed(graph.ends())]
    while waiting:
        id_, role, branch, margin = waiting.pop()
        record, is_repeat = graph.records[id_], id_ in drawn and bool(inputs[id_])
        notes = [record.sha256[:16]]
        notes += [f"{record.step.algorithm} {record.step.version}"] if record.step else []
        notes += ["(reference)"] * (role == "reference") + ["(as above)"] * is_repeat
        yield f"{branch}{record.label}  {'  '.join(notes)}"
        drawn.add(id_)
        for position, edge in enumerate([] if is_repeat else reversed(inputs[id_])):
            connector, gap = ("├── ", "│   ") if position else ("└── ", "    ")
            waiting.append((edge.input, edge.role, margin + connector, margin + gap))


def _with_depths(sources: Sequence["TileSource"]) -> Iterator[tuple["TileSource", int]]:
    """Yield each source with the number of processing steps between it and the tile's scene."""
    depths = dict[UUID, int]()
    for source in sources:
        depths[source.id] = depths[source.via] + 1 if source.via else 0
        yield source, depths[source.id]


def _source_line(source: "TileSource") -> str:
    usage = "used" if source.used else "not used" if source.role == "primary" else source.role
    reason = f" ({source.state})" if source.state and not source.used else ""
    valid = f"  valid {timestamp(source.valid_at)}" if source.valid_at else ""
    reason += "" if source.weight is None else f" (weight {source.weight:.0%})"
    return f"{source.name}  {usage}{reason}  sha256 {source.sha256[:16]}{valid}"


def _record_line(record: "Record") -> str:
    valid = f"  valid {timestamp(record.valid_at)}" if record.valid_at else ""
    times = f"{valid}  recorded {timestamp(record.recorded_at)}"
    correction = "  (a correction)" if record.supersedes else ""
    return f"{record.label}  sha256 {record.sha256[:16]}{times}{correction}"


def _step_line(step: "RecordedStep") -> str:
    settings = f" with {_settings(step.parameters)}" if step.parameters else ""
    return f"made by {step.algorithm} {step.version}{settings}, as {step.actor}"


def _settings(settings: Mapping[str, object]) -> str:
    return " ".join(f"{k}={json.dumps(v, ensure_ascii=False)}" for k, v in settings.items())


def _box(bounds: "Bounds | None") -> str:
    return ",".join(f"{side:.5f}" for side in bounds) if bounds else "unknown"


def _ranges(numbers: Sequence[int]) -> str:
    """Format ascending numbers as ranges, such as "1-3, 7"."""
    firsts = [number for number in numbers if number - 1 not in numbers]
    lasts = [number for number in numbers if number + 1 not in numbers]
    return ", ".join(f"{a}-{b}" if a < b else str(a) for a, b in zip(firsts, lasts, strict=True))

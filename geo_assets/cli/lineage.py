"""Define the subcommands of `geo-assets lineage`."""

import math
from typing import Annotated, Any, Literal

import typer

from geo_assets.cli.arguments import (
    PeriodOption,
    ReleaseOption,
    parse_box,
    parse_pair,
    parse_point,
    parse_time_span,
)
from geo_assets.cli.output import JsonOption, report, working
from geo_assets.cli.reports import provenance as reports
from geo_assets.core.errors import ProjectError
from geo_assets.project import load_project

app = typer.Typer(
    help="Search, draw and export the lineage.", no_args_is_help=True, rich_markup_mode=None
)

Subject = Annotated[
    str | None,
    typer.Argument(help="A layer, asset, file, URI or digest. The default is the whole project."),
]


def _option(metavar: str, help_: str, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=help_)


@app.command()
def search(
    box: Annotated[
        str | None, _option("W,S,E,N", "Find records that touch this box.", "--box", "--bbox")
    ] = None,
    near: Annotated[
        str | None, _option("LON,LAT", "Find records that cover this point.", "--near", "--point")
    ] = None,
    within: Annotated[
        float | None, _option("METRES", "Widen --near to a circle with this radius.")
    ] = None,
    valid_from: Annotated[
        str | None, _option("TIME", "Find data acquired or published at or after TIME.", "--from")
    ] = None,
    valid_to: Annotated[
        str | None, _option("TIME", "Find data acquired or published at or before TIME.", "--to")
    ] = None,
    since: Annotated[
        str | None, _option("TIME", "Find what this project recorded at or after TIME.")
    ] = None,
    until: Annotated[
        str | None, _option("TIME", "Find what this project recorded at or before TIME.")
    ] = None,
    as_of: Annotated[
        str | None,
        _option("TIME", "Find what was recorded, and not yet corrected or withdrawn, at TIME."),
    ] = None,
    parameter: Annotated[
        list[str] | None,
        _option("KEY=VALUE", "Find what was made with this parameter. Write a nested key as a.b."),
    ] = None,
    kind: Annotated[
        Literal["source", "dataset", "manifest"] | None,
        typer.Option(help="Find only this kind of record."),
    ] = None,
    limit: Annotated[
        int, typer.Option(min=1, max=10**9, metavar="N", help="List at most N records.")
    ] = 100,
    as_json: JsonOption = False,
) -> None:
    """Find sources and datasets by place, time and parameter.

    A record must meet every condition, and the newest is listed first. A TIME is a year, month, day
    or time of day, and covers all of that period: --to 2026-01 includes 31 January.
    """
    from geo_assets.lineage.search import KINDS, Search
    from geo_assets.operations.provenance import search_lineage

    with working(as_json):
        if within is not None and (near is None or within < 0 or math.isnan(within)):
            raise ProjectError("--within takes a distance in metres, and needs --near LON,LAT.")
        conditions = Search(
            box=parse_box(box),
            near=parse_point(near),
            within=within or 0,
            valid_from=parse_time_span(valid_from).start,
            valid_to=parse_time_span(valid_to).end,
            since=parse_time_span(since).start,
            until=parse_time_span(until).end,
            as_of=parse_time_span(as_of).end,
            parameters=[*map(parse_pair, parameter or [])],
            kinds=[kind] if kind else KINDS,
            limit=limit,
        )
        records, more = search_lineage(load_project(), conditions)
    report(as_json, {"records": records, "more": more}, reports.describe_records(records, more))


@app.command()
def graph(
    subject: Subject = None,
    release: ReleaseOption = None,
    form: Annotated[
        Literal["tree", "mermaid"],
        typer.Option("--format", help="Draw a text tree or a Mermaid diagram."),
    ] = "tree",
    period: PeriodOption = None,
    as_json: JsonOption = False,
) -> None:
    """Draw the lineage of a layer, dataset or file.

    The graph shows what SUBJECT was made from, and what was made from it.
    """
    from geo_assets.lineage.exports.mermaid import as_mermaid
    from geo_assets.operations.provenance import lineage_graph

    with working(as_json):
        lineage = lineage_graph(load_project(), subject, release, descendants=True, period=period)
    document = {
        "records": list(lineage.records.values()),
        "edges": [edge._asdict() for edge in lineage.edges],
    }
    report(
        as_json,
        document,
        reports.describe_graph(lineage) if form == "tree" else [as_mermaid(lineage)],
    )


@app.command()
def export(
    subject: Subject = None,
    release: ReleaseOption = None,
    form: Annotated[
        Literal["iso19139", "openlineage"], typer.Option("--format", help="The standard to write.")
    ] = "iso19139",
    period: PeriodOption = None,
    as_json: JsonOption = False,
) -> None:
    """Print lineage as ISO 19139 XML or as OpenLineage events.

    The output describes what SUBJECT was made from.
    """
    from geo_assets.lineage.exports.iso19139 import as_iso19139
    from geo_assets.lineage.exports.openlineage import as_openlineage
    from geo_assets.operations.provenance import lineage_graph

    with working(as_json):
        project = load_project()
        lineage = lineage_graph(project, subject, release, descendants=False, period=period)
    if form == "openlineage":
        report(True, as_openlineage(lineage), [])
    else:
        xml = as_iso19139(lineage, subject or project.path.parent.name)
        report(as_json, {"xml": xml}, [xml])

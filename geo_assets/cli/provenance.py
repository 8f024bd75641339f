"""Define the commands `explain`, `impact` and `audit`."""

from typing import Annotated

import typer

from geo_assets.cli.arguments import (
    LayerArgument,
    PeriodOption,
    ReleaseOption,
    parse_point,
    parse_time_span,
)
from geo_assets.cli.output import JsonOption, report, working
from geo_assets.cli.reports import provenance as reports
from geo_assets.project import load_project

app = typer.Typer()


@app.command()
def explain(
    layer: LayerArgument,
    tile: Annotated[
        str | None, typer.Argument(metavar="[Z/X/Y]", help="The tile to explain.")
    ] = None,
    point: Annotated[
        str | None, typer.Option(metavar="LON,LAT", help="Explain the pixel at this point instead.")
    ] = None,
    crs: Annotated[
        str | None,
        typer.Option(metavar="EPSG:N", help="The coordinate system of --point, if not degrees."),
    ] = None,
    zoom: Annotated[
        int | None,
        typer.Option(metavar="Z", help="The zoom for --point. The default is the top zoom."),
    ] = None,
    release: ReleaseOption = None,
    as_of: Annotated[
        str | None,
        typer.Option(metavar="TIME", help="Use the release that was served at this time."),
    ] = None,
    period: PeriodOption = None,
    as_json: JsonOption = False,
) -> None:
    """Show what a tile, or the pixel at a point, was made from."""
    from geo_assets.operations.provenance import explain

    with working(as_json):
        place, moment = parse_point(point, crs), parse_time_span(as_of).end
        answer = explain(
            load_project(),
            layer,
            tile,
            point=place,
            crs=crs,
            zoom=zoom,
            release=release,
            as_of=moment,
            period=period,
        )
    report(as_json, answer, reports.describe_explanation(answer))


@app.command()
def impact(
    source: Annotated[str, typer.Argument(help="A file, a URI, a scene's name or a digest.")],
    references: Annotated[
        bool, typer.Option("--references", help="Also list what only consulted the source.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """List the layers, tiles and datasets derived from a source."""
    from geo_assets.operations.provenance import impact

    with working(as_json):
        answer = impact(load_project(), source, references=references)
    report(as_json, answer, reports.describe_impact(answer, references))


@app.command()
def audit(
    head: Annotated[
        str | None,
        typer.Option(metavar="HASH", help="Also check for this audit head, which a build printed."),
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Check the project's recorded history for tampering.

    The exit status is 1 if any is found.
    """
    from geo_assets.operations.audit import audit

    with working(as_json):
        result = audit(load_project(), head=head)
    report(as_json, result, reports.describe_audit(result))
    if not result.intact:
        raise typer.Exit(1)

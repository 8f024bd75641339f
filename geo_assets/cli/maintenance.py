"""Define the commands `verify`, `recover`, `history` and `gc`."""

from typing import Annotated

import typer

from geo_assets.cli.arguments import LayerArgument, LayerOption, PeriodOption
from geo_assets.cli.output import JsonOption, report, working
from geo_assets.cli.reports import features
from geo_assets.cli.reports import maintenance as reports
from geo_assets.project import load_project

app = typer.Typer()


@app.command()
def verify(
    layer: LayerOption = None,
    deep: Annotated[
        bool, typer.Option("--deep", help="Compare the contents of every file, not only its size.")
    ] = False,
    repair: Annotated[
        bool, typer.Option("--repair", help="Repair the problems that are found.")
    ] = False,
    period: PeriodOption = None,
    as_json: JsonOption = False,
) -> None:
    """Check the stored and published tiles against the database.

    The exit status is 1 if a problem was found and not repaired.
    """
    from geo_assets.operations.verify import verify

    with working(as_json):
        result = verify(load_project(), layer, deep=deep, repair=repair, period=period)
    report(as_json, result, reports.describe_verification(result, deep=deep, repair=repair))
    if not result.intact:
        raise typer.Exit(1)


@app.command()
def recover(as_json: JsonOption = False) -> None:
    """Rebuild the database from the store."""
    from geo_assets.operations.recover import recover

    with working(as_json):
        result = recover(load_project())
    report(as_json, result, reports.describe_recovery(result))


@app.command()
def history(
    layer: LayerArgument,
    feature: Annotated[
        str | None,
        typer.Option(metavar="KEY", help="List the versions of this vector feature instead."),
    ] = None,
    period: PeriodOption = None,
    as_json: JsonOption = False,
) -> None:
    """List a layer's releases."""
    from geo_assets.operations.releases import feature_history, history

    if feature is not None:
        with working(as_json):
            versions = feature_history(load_project(), layer, feature)
        return report(as_json, versions, features.describe_history(versions))
    with working(as_json):
        result = history(load_project(), layer, period=period)
    return report(as_json, result, reports.describe_history(result))


@app.command()
def gc(
    layer: LayerOption = None,
    keep: Annotated[
        int | None,
        typer.Option(
            metavar="N",
            min=1,
            help="Keep the newest N releases, instead of each layer's keep_releases.",
        ),
    ] = None,
    dropped: Annotated[
        bool,
        typer.Option("--dropped", help="Also delete the tiles of layers removed from the project."),
    ] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Report what would be deleted, but delete nothing.")
    ] = False,
    period: PeriodOption = None,
    as_json: JsonOption = False,
) -> None:
    """Expire old releases, and delete unneeded files from the store."""
    from geo_assets.operations.gc import gc

    with working(as_json):
        result = gc(
            load_project(), layer, keep=keep, dropped=dropped, dry_run=dry_run, period=period
        )
    report(as_json, result, reports.describe_collection(result))

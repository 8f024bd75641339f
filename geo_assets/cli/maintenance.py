"""`geo-assets verify`, `recover`, `history`, `rollback` and `gc`."""

from typing import Annotated

import typer

from geo_assets.cli.arguments import LayerOption
from geo_assets.cli.output import JsonOption, report, working
from geo_assets.cli.reports import features
from geo_assets.cli.reports import maintenance as reports
from geo_assets.project import load_project

app = typer.Typer()


@app.command()
def verify(
    layer: LayerOption = None,
    deep: Annotated[bool, typer.Option("--deep", help="Hash every object and file.")] = False,
    repair: Annotated[bool, typer.Option("--repair", help="Mend what is found.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Compare ledger, store and published copies. Exits 1 on a finding that remains."""
    from geo_assets.operations.verify import verify

    with working(as_json):
        result = verify(load_project(), layer, deep=deep, repair=repair)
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
    layer: str,
    feature: Annotated[
        str | None, typer.Option(metavar="KEY", help="List this feature's versions instead.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """List a layer's releases."""
    from geo_assets.operations.releases import feature_history, history

    if feature is not None:
        with working(as_json):
            past = feature_history(load_project(), layer, feature)
        return report(as_json, past, features.describe_history(past))
    with working(as_json):
        result = history(load_project(), layer)
    return report(as_json, result, reports.describe_history(result))


@app.command()
def rollback(
    layer: str,
    to: Annotated[
        int | None, typer.Option(metavar="N", min=1, max=2**31 - 1, help="The release to hold.")
    ] = None,
    resume: Annotated[
        bool, typer.Option("--resume", help="Serve the newest release again.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Return to an earlier release, without rendering, and hold it."""
    from geo_assets.operations.releases import rollback

    with working(as_json):
        result = rollback(load_project(), layer, to=to, resume=resume)
    report(as_json, result, reports.describe_serving(result))


@app.command()
def gc(
    layer: LayerOption = None,
    keep: Annotated[
        int | None,
        typer.Option(metavar="N", min=1, help="Releases to keep; by default keep_releases."),
    ] = None,
    dropped: Annotated[
        bool, typer.Option("--dropped", help="Also the tiles of layers that the project lacks.")
    ] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what would go.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Expire old releases, and remove the objects that nothing needs."""
    from geo_assets.operations.gc import gc

    with working(as_json):
        result = gc(load_project(), layer, keep=keep, dropped=dropped, dry_run=dry_run)
    report(as_json, result, reports.describe_collection(result))

"""Define the `geo-assets` command, and the subcommands that create and build layers.

Each subcommand imports its operation only when it runs, so that every command starts quickly.
"""

import atexit
import gc
from pathlib import Path
from typing import Annotated

import typer

from geo_assets.cli import balance, db, decisions, lineage, maintenance, provenance, publish
from geo_assets.cli.arguments import LayerOption, PeriodOption
from geo_assets.cli.output import JsonOption, report, reporting_errors, say, working
from geo_assets.cli.reports import layers as reports
from geo_assets.core.errors import GeoAssetsError
from geo_assets.operations.demo import DEMO_FOLDER
from geo_assets.project import load_project
from geo_assets.project.paths import resolve
from geo_assets.project.reading import project_path

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.add_typer(balance.app)
app.add_typer(decisions.app)
app.add_typer(provenance.app)
app.add_typer(publish.app)
app.add_typer(maintenance.app)
app.add_typer(lineage.app, name="lineage")
app.add_typer(db.app, name="db")

_SOURCE_HELP = "A raster or vector file, a folder, a quoted glob, s3://…, a STAC URL or asset:KEY."
RehashOption = Annotated[
    bool, typer.Option("--rehash", help="Hash every scene, even one that looks unchanged.")
]


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        say(f"geo-assets {version('geo-assets')}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Print the version.")
    ] = False,
) -> None:
    """Keep map tile layers in step with their sources.

    The project is geo-assets.toml in this folder, or the file that GEO_ASSETS_PROJECT names.
    """


@app.command()
def demo(
    folder: Annotated[
        Path, typer.Argument(help="The folder for the demo's project.")
    ] = DEMO_FOLDER,
    as_json: JsonOption = False,
) -> None:
    """Try geo-assets on sample data.

    This writes sample scenes, builds them, corrects one, builds again and explains a tile.
    """
    from geo_assets.operations.demo.tour import run_demo

    with working(as_json):
        tour = run_demo(folder, lambda text: say(text, to_stderr=as_json))
    report(as_json, tour, reports.describe_demo(tour))


@app.command()
def init(
    source: Annotated[str, typer.Argument(help=_SOURCE_HELP)],
    layer: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="The layer's name. The default is the source's name."),
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Inspect a source and add a layer for it to the project file."""
    from geo_assets.operations.init import init

    with working(as_json):
        new = init(source, layer)
    settings = new.project.layers[new.name].settings.model_dump(mode="json", exclude_unset=True)
    reasons = {choice.key: choice.reason for choice in new.chosen}
    document = {"project": new.project.path, "layers": {new.name: settings}, "reasons": reasons}
    document |= {"unused": new.unused, "notes": new.notes}
    report(as_json, document, reports.describe_init(new))


@app.command()
def build(
    source: Annotated[
        str | None,
        typer.Argument(
            help="A layer's name, or a source as `init` takes it. A new source is added as a "
            "layer first. The default is every layer."
        ),
    ] = None,
    layer: LayerOption = None,
    workers: Annotated[
        int | None,
        typer.Option(min=1, help="The number of rendering processes. The default is one per core."),
    ] = None,
    rehash: RehashOption = False,
    allow_withdrawal: Annotated[
        bool,
        typer.Option(
            "--allow-withdrawal", help="Build even if over half the scenes or features have gone."
        ),
    ] = False,
    store_lost: Annotated[
        bool,
        typer.Option(
            "--store-lost", help="Confirm that a missing or empty store is lost, and refill it."
        ),
    ] = False,
    period: PeriodOption = None,
    as_json: JsonOption = False,
) -> None:
    """Bring layers up to date and publish them.

    Only the tiles that a change affects are built. The last release stays published until the new
    one is complete.
    """
    from geo_assets.operations.build import build

    with working(as_json):
        if source is not None and layer in (None, source) and _names_a_layer(source, layer):
            layer = source
        elif source is not None:
            from geo_assets.operations.init import init

            new = init(source, layer)
            layer = new.name
            if new.scenes is not None:
                say("\n".join(reports.describe_init(new)), to_stderr=as_json)
        project = load_project()
        try:
            results = build(
                project,
                layer,
                workers=workers,
                rehash=rehash,
                allow_withdrawal=allow_withdrawal,
                store_lost=store_lost,
                period=period,
            )
        except GeoAssetsError as error:
            for line in reports.describe_builds(project, error.done):
                say(line, to_stderr=as_json)
            raise
    report(as_json, {"layers": results}, reports.describe_builds(project, results))


def _names_a_layer(argument: str, chosen_layer: str | None) -> bool:
    """Return whether the argument of `build` is a layer's name rather than a source.

    If it is both a layer's name and the path of some layer's source, it counts as the source,
    unless --layer was given too.
    """
    if not project_path().exists():
        return False
    layers = load_project().layers
    if argument not in layers:
        return False
    sources = (resolve(layer.folder, layer.settings.source) for layer in layers.values())
    return chosen_layer is not None or resolve(Path.cwd(), argument) not in sources


@app.command()
def plan(
    layer: LayerOption = None,
    rehash: RehashOption = False,
    period: PeriodOption = None,
    as_json: JsonOption = False,
) -> None:
    """Show what build would do and why, without changing anything."""
    from geo_assets.operations.plan import plan

    with working(as_json):
        plans = plan(load_project(), layer, rehash=rehash, period=period)
    lines = (line for name in plans for line in reports.describe_plan(name, plans[name]))
    report(as_json, {"layers": plans}, lines)


@app.command()
def status(
    layer: LayerOption = None,
    check: Annotated[
        bool,
        typer.Option(
            "--check",
            help="Exit with status 1 if a layer needs a build, is rolled back or exceeds max_age.",
        ),
    ] = False,
    period: PeriodOption = None,
    as_json: JsonOption = False,
) -> None:
    """Show whether each layer is up to date.

    The report gives the newest revision, the served release, the work that is pending, and the
    watermark, which is the time of the newest data released.
    """
    from geo_assets.operations.status import status

    with working(as_json):
        states = status(load_project(), layer, period=period)
    lines = (line for name in states for line in reports.describe_status(name, states[name]))
    report(as_json, {"layers": states}, lines)
    if check and any(state.behind or state.held or not state.fresh for state in states.values()):
        raise typer.Exit(1)


@app.command()
def ui(
    port: Annotated[int, typer.Option(min=1, max=65535, help="The port to listen on.")] = 3000,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    home: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="Use the dagster.yaml in this folder.")
    ] = None,
) -> None:
    """Run Dagster's web server and daemon.

    Dagster's sensors then keep the layers up to date unattended.
    """
    from geo_assets.operations.ui import prepare_ui

    with working(as_json=False):
        dagster = prepare_ui(host, port, home)
    with reporting_errors(as_json=False):
        dagster.run()


def main() -> None:
    """Run the command that the process's arguments name."""
    # Importing Dagster creates a million long-lived objects. These two settings keep the garbage
    # collector from scanning them repeatedly during the import, and once more at exit.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    app(prog_name="geo-assets")

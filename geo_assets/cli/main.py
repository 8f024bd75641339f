"""The `geo-assets` command. Each subcommand imports what it needs, so that all start quickly."""

import atexit
import gc
from pathlib import Path
from typing import Annotated

import typer

from geo_assets.cli import db, lineage, maintenance, provenance, publish
from geo_assets.cli.arguments import LayerOption
from geo_assets.cli.output import JsonOption, report, say, working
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
app.add_typer(provenance.app)
app.add_typer(publish.app)
app.add_typer(maintenance.app)
app.add_typer(lineage.app, name="lineage")
app.add_typer(db.app, name="db")

_SOURCE_HELP = "A raster or vector file, a folder, a quoted glob, s3://…, STAC or asset:KEY."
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
    folder: Annotated[Path, typer.Argument(help="Where to make the project.")] = DEMO_FOLDER,
    as_json: JsonOption = False,
) -> None:
    """Build sample scenes, correct one, and explain a tile."""
    from geo_assets.operations.demo.tour import run_demo

    with working(as_json):
        tour = run_demo(folder, lambda text: say(text, aside=as_json))
    report(as_json, tour, reports.describe_demo(tour))


@app.command()
def init(
    source: Annotated[str, typer.Argument(help=_SOURCE_HELP)],
    layer: Annotated[
        str | None, typer.Option(metavar="NAME", help="Its name; by default the source's.")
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
        typer.Argument(help=f"{_SOURCE_HELP} A new one becomes a layer. Or a layer's name."),
    ] = None,
    layer: LayerOption = None,
    workers: Annotated[
        int | None, typer.Option(min=1, help="Rendering processes; by default one for each core.")
    ] = None,
    rehash: RehashOption = False,
    allow_withdrawal: Annotated[
        bool, typer.Option("--allow-withdrawal", help="Accept the loss of over half the scenes.")
    ] = False,
    store_lost: Annotated[
        bool, typer.Option("--store-lost", help="Refill a store that is missing or empty.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Bring layers up to date, release and publish them."""
    from geo_assets.operations.build import build

    with working(as_json):
        if source is not None and layer in (None, source) and _names_a_layer(source, layer):
            layer = source
        elif source is not None:
            from geo_assets.operations.init import init

            new = init(source, layer)
            layer = new.name
            if new.scenes is not None:
                say("\n".join(reports.describe_init(new)), aside=as_json)
        project = load_project()
        try:
            results = build(
                project,
                layer,
                workers=workers,
                rehash=rehash,
                allow_withdrawal=allow_withdrawal,
                store_lost=store_lost,
            )
        except GeoAssetsError as error:
            for line in reports.describe_builds(project, error.done):
                say(line, aside=as_json)
            raise
    report(as_json, {"layers": results}, reports.describe_builds(project, results))


def _names_a_layer(argument: str, chosen_layer: str | None) -> bool:
    """Whether the argument is a layer's name. Without --layer, a path to a source comes first."""
    if not project_path().exists():
        return False
    layers = load_project().layers
    if argument not in layers:
        return False
    sources = (resolve(layer.folder, layer.settings.source) for layer in layers.values())
    return chosen_layer is not None or resolve(Path.cwd(), argument) not in sources


@app.command()
def plan(
    layer: LayerOption = None, rehash: RehashOption = False, as_json: JsonOption = False
) -> None:
    """Say what build would do, and why. Changes nothing."""
    from geo_assets.operations.plan import plan

    with working(as_json):
        plans = plan(load_project(), layer, rehash=rehash)
    lines = (line for named in plans.items() for line in reports.describe_plan(*named))
    report(as_json, {"layers": plans}, lines)


@app.command()
def status(
    layer: LayerOption = None,
    check: Annotated[
        bool, typer.Option("--check", help="Exit 1 if a layer is behind, held or too old.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Show each layer's revision, release, watermark and pending work."""
    from geo_assets.operations.status import status

    with working(as_json):
        states = status(load_project(), layer)
    lines = (line for named in states.items() for line in reports.describe_status(*named))
    report(as_json, {"layers": states}, lines)
    if check and any(one.behind or one.held or not one.fresh for one in states.values()):
        raise typer.Exit(1)


@app.command()
def ui(
    port: Annotated[int, typer.Option(min=1, max=65535)] = 3000,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    home: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="Another folder with a dagster.yaml.")
    ] = None,
) -> None:
    """Run Dagster's web server and daemon, which keep the layers up to date unattended."""
    from geo_assets.operations.ui import become_dagster

    with working(as_json=False):
        become_dagster(host, port, home)


def main() -> None:
    # Importing Dagster makes a million lasting objects, which the collector would sweep again
    # and again, and once more on the way out.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    app(prog_name="geo-assets")

"""`geo-assets changes`, `export` and `serve`."""

from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer

from geo_assets.cli.arguments import ReleaseOption, parse_url
from geo_assets.cli.output import JsonOption, report, say, working
from geo_assets.cli.reports import publish as reports
from geo_assets.project import load_project

app = typer.Typer()


@app.command()
def changes(
    layer: str,
    since: Annotated[
        int, typer.Option(metavar="N", min=0, max=2**31 - 1, help="A release, or 0 for none.")
    ],
    release: ReleaseOption = None,
    urls: Annotated[
        str | None, typer.Option(metavar="BASE", help="List URLs under this one, for a purge.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """List the tiles whose bytes differ between two releases, one Z/X/Y to a line."""
    from geo_assets.operations.export import changes

    with working(as_json):
        base = parse_url(urls)
        found = changes(load_project(), layer, since=since, release=release)
    lines = [f"{base}/{file}" for file in found.files] if base else found.changed + found.removed
    if as_json:
        keys = ("layer", "since", "release", "changed", "removed")
        document = {key: getattr(found, key) for key in keys}
        report(True, {**document, "urls": lines} if base else document, [])
    elif lines:
        say("\n".join(lines))


@app.command()
def export(
    layer: str,
    target: Annotated[str, typer.Argument(help="A folder, s3://…, a .pmtiles or a .mbtiles.")],
    release: ReleaseOption = None,
    as_json: JsonOption = False,
) -> None:
    """Write a release to a folder, a bucket or an archive."""
    from geo_assets.operations.export import export

    with working(as_json):
        result = export(load_project(), layer, target, release=release)
    report(as_json, result, reports.describe_export(result))


@app.command()
def serve(
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any that is free.")] = 8000,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    url: Annotated[
        str | None, typer.Option(metavar="BASE", help="Its public address, behind a proxy.")
    ] = None,
    maplibre: Annotated[
        Path | None,
        typer.Option(
            metavar="FOLDER",
            envvar="GEO_ASSETS_MAPLIBRE",
            help="With maplibre-gl.js and its .css, for a map that needs no internet.",
        ),
    ] = None,
) -> None:
    """Serve tiles, TileJSON, WMTS and a map that explains them. It changes nothing."""
    from geo_assets.operations.serve import listening

    with ExitStack() as stack:
        with working(as_json=False):
            server = stack.enter_context(
                listening(load_project(), host, port, parse_url(url), maplibre)
            )
        say("\n".join(reports.describe_server(server)))
        server.run()

"""Define the commands `changes`, `export` and `serve`, and their reports."""

from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, cast

import typer

from geo_assets.cli.arguments import (
    LayerArgument,
    PeriodOption,
    ReleaseOption,
    UnredactedOption,
    parse_numbers,
    parse_url,
)
from geo_assets.cli.output import JsonOption, report, say, working
from geo_assets.cli.reports import count
from geo_assets.core.grid import Bounds
from geo_assets.core.outputs import is_geotiff
from geo_assets.core.periods import pyramid_name
from geo_assets.project import load_project

if TYPE_CHECKING:
    from geo_assets.operations.export import Export
    from geo_assets.operations.serve import Server

app = typer.Typer()

_EXPOSED = (
    "Warning: other machines can reach this server, which shows every kept release, file names and "
    "user names with no login. Add --public to serve only what is published."
)


@app.command()
def changes(
    layer: LayerArgument,
    since: Annotated[
        int,
        typer.Option(
            metavar="N", min=0, max=2**31 - 1, help="Compare with release N. 0 lists every tile."
        ),
    ],
    release: ReleaseOption = None,
    urls: Annotated[
        str | None, typer.Option(metavar="BASE", help="List URLs under BASE, for purging a cache.")
    ] = None,
    period: PeriodOption = None,
    as_json: JsonOption = False,
) -> None:
    """List the tiles that differ between two releases.

    Each tile that was changed, added or removed is printed on its own line, as Z/X/Y.
    """
    from geo_assets.operations.export import changes

    with working(as_json):
        base = parse_url(urls)
        result = changes(load_project(), layer, since=since, release=release, period=period)
    base = f"{base}/{result.period}" if base and result.period else base
    lines = [f"{base}/{file}" for file in result.files] if base else result.changed + result.removed
    if as_json:
        keys = ("layer", "since", "release", "changed", "removed", "period")
        document = {key: getattr(result, key) for key in keys}
        report(True, {**document, "urls": lines} if base else document, [])
    elif lines:
        say("\n".join(lines))


@app.command()
def export(
    layer: LayerArgument,
    target: Annotated[
        str, typer.Argument(help="A folder, s3://…, or a .pmtiles, .mbtiles or .tif file.")
    ],
    bbox: Annotated[
        str | None,
        typer.Option(metavar="W,S,E,N", help="Write only this box to a .tif, in degrees or --crs."),
    ] = None,
    crs: Annotated[
        str | None, typer.Option(metavar="EPSG:N", help="Write a .tif in this coordinate system.")
    ] = None,
    release: ReleaseOption = None,
    allow_unredacted: UnredactedOption = False,
    period: PeriodOption = None,
    as_json: JsonOption = False,
) -> None:
    """Write a release to a folder, a bucket, an archive or a Cloud Optimized GeoTIFF."""
    from geo_assets.operations.export import export

    with working(as_json):
        box = None if bbox is None else cast(Bounds, (*parse_numbers(bbox, "W,S,E,N"),))
        project = load_project()
        result = export(
            project,
            layer,
            target,
            release=release,
            period=period,
            bbox=box,
            crs=crs,
            allow_unredacted=allow_unredacted,
        )
    report(as_json, result, _describe_export(result))


@app.command()
def serve(
    port: Annotated[
        int, typer.Option(min=0, max=65535, help="The port to listen on, or 0 for any free port.")
    ] = 8000,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    url: Annotated[
        str | None,
        typer.Option(metavar="BASE", help="The server's public URL, if it is behind a proxy."),
    ] = None,
    maplibre: Annotated[
        Path | None,
        typer.Option(
            metavar="FOLDER",
            envvar="GEO_ASSETS_MAPLIBRE",
            help="Load maplibre-gl.js and its .css from this folder instead of the internet.",
        ),
    ] = None,
    basemap: Annotated[
        str | None,
        typer.Option(metavar="URL", help="Draw these tiles, with {z}, {x} and {y}, under the map."),
    ] = None,
    basemap_credit: Annotated[
        str | None, typer.Option(metavar="TEXT", help="The attribution of the base map.")
    ] = None,
    public: Annotated[
        bool,
        typer.Option("--public", help="Serve only what is published, with no map and no lineage."),
    ] = False,
) -> None:
    """Serve tiles, TileJSON, WMTS and a web map.

    Clicking the map shows what a pixel was made from. The server changes nothing in the project.
    """
    from geo_assets.operations.serve import listening
    from geo_assets.server.page import Page

    with ExitStack() as stack:
        with working(as_json=False):
            server = stack.enter_context(
                listening(
                    load_project(),
                    host,
                    port,
                    parse_url(url),
                    None if public else Page(maplibre, basemap, basemap_credit),
                )
            )
        if server.is_exposed:
            say(_EXPOSED, to_stderr=True)
        say("\n".join(_describe_server(server)))
        server.run()


def _describe_export(result: "Export") -> Iterator[str]:
    if result.periods is not None:
        yield from (line for part in result.periods.values() for line in _describe_export(part))
        return
    name = pyramid_name(result.layer, result.period)
    tiles = "" if is_geotiff(result.target) else f": {count(result.tiles, 'tile')}"
    yield f"{result.target} has release {result.release} of {name}{tiles}."
    if result.foreign:
        yield f"  It also has {count(result.foreign, 'other tile')} that this project did not make."
    if result.set_aside:
        yield f"  Copies of the files that the export replaced are in {result.set_aside}."


def _describe_server(server: "Server") -> Iterator[str]:
    yield f"{'Tiles' if server.is_public else 'Map':10}{server.url}/"
    yield f"WMTS      {server.url}/WMTSCapabilities.xml"
    yield from (f"TileJSON  {server.url}/{layer_name}.json" for layer_name in server.layers)
    yield "Press Ctrl-C to stop the server."

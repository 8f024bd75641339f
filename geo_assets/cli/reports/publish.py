"""Reports on exporting and serving."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from geo_assets.cli.reports import count

if TYPE_CHECKING:
    from geo_assets.operations.export import Export
    from geo_assets.operations.serve import Server


def describe_export(result: "Export") -> Iterator[str]:
    tiles = count(result.tiles, "tile")
    yield f"{result.target} has release {result.release} of {result.layer}: {tiles}."
    if result.foreign:
        yield f"  {count(result.foreign, 'other tile')} that this project did not make remain."
    if result.set_aside:
        yield f"  What was in the way is now in {result.set_aside}."


def describe_server(server: "Server") -> Iterator[str]:
    yield f"Map       {server.url}/"
    yield f"WMTS      {server.url}/WMTSCapabilities.xml"
    yield from (f"TileJSON  {server.url}/{layer}.json" for layer in server.layers)
    yield "Ctrl-C stops it."

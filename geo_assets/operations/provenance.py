"""Asking the lineage: what a tile was made from, and what was made from a source."""

import os
from collections.abc import Sequence
from datetime import datetime

from geo_assets.core.errors import LineageError, ProjectError
from geo_assets.core.grid import MAX_ZOOM, Tile
from geo_assets.engine.explain import explain_point, explain_tile
from geo_assets.ledger.releases import Release, choose_release, served_number
from geo_assets.lineage import graph
from geo_assets.lineage.explain import Explanation
from geo_assets.lineage.impact import Impact, impact_of
from geo_assets.lineage.json_validation import is_storable
from geo_assets.lineage.records import Record, find_records
from geo_assets.lineage.search import Search, search_records
from geo_assets.operations.connection import query_connection
from geo_assets.project import Project
from geo_assets.sql import Connection
from geo_assets.storage.stores import store_of


def explain(
    project: Project,
    layer: str,
    tile: str | Sequence[int] | None = None,
    *,
    point: tuple[float, float] | None = None,
    zoom: int | None = None,
    release: int | None = None,
    as_of: datetime | None = None,
) -> Explanation:
    """What a tile, or the pixel at a longitude and latitude, was made from.

    A point is taken at `zoom`, by default the top one. The release is by default the served one.
    """
    if (tile is None) == (point is None) or (tile is not None and zoom is not None):
        raise ProjectError("Give either Z/X/Y, or --point LON,LAT with an optional --zoom.")
    if point and not (abs(point[0]) <= 180 and abs(point[1]) <= 90):
        raise ProjectError(f"{point[0]},{point[1]} is no place.\nGive the longitude first.")
    address = None if tile is None else _address(tile)
    with query_connection(project) as connection:
        chosen = _release(connection, project, layer, release, as_of)
        if address:
            return explain_tile(connection, store_of(project), chosen, address)
        assert point is not None
        zoom = chosen.top_zoom if zoom is None else zoom
        return explain_point(connection, store_of(project), chosen, point, zoom)


def impact(project: Project, source: str | os.PathLike[str], *, references: bool = False) -> Impact:
    """Everything derived from a file, URI, name or digest; with `references`, what consulted it."""
    with query_connection(project) as connection:
        asked = find_records(connection, os.fspath(source))
        return impact_of(connection, asked, references=references)


def search_lineage(project: Project, search: Search) -> tuple[list[Record], bool]:
    with query_connection(project) as connection:
        return search_records(connection, search)


def lineage_graph(
    project: Project, subject: str | None, release: int | None, *, descendants: bool
) -> graph.Graph:
    """Of a layer's release, of a record, or of everything that stands. It is never empty."""
    with query_connection(project) as connection:
        if subject and (subject in project.layers or _is_served(connection, subject)):
            return graph.release_graph(connection, choose_release(connection, subject, release))
        if release is not None:
            raise ProjectError("--release needs a layer.\nName one, or leave it out.")
        if subject is None:
            whole = graph.whole_graph(connection)
            if not whole.records:
                raise LineageError("Nothing has been made yet.\nRun `geo-assets build`.")
            return whole
        ids = [record.id for record in find_records(connection, subject)]
        return (graph.surroundings if descendants else graph.ancestry)(connection, ids)


def _release(
    connection: Connection,
    project: Project,
    layer: str,
    number: int | None,
    as_of: datetime | None,
) -> Release:
    if number is not None and as_of is not None:
        raise ProjectError("Give either --release or --as-of.")
    if as_of is not None and not getattr(as_of, "tzinfo", None):
        raise ProjectError(f"{as_of} is not a moment in time.\nGive a datetime with its tzinfo.")
    if not _is_served(connection, layer):  # One that has left the project keeps its history.
        project.select(layer)
    return choose_release(connection, layer, number, as_of)


def _is_served(connection: Connection, layer: str) -> bool:
    return is_storable(layer) and served_number(connection, layer) is not None


def _address(given: str | Sequence[int]) -> Tile:
    text = given if isinstance(given, str) else "/".join(map(str, given))
    try:
        tile = Tile.parse(text.partition(".")[0].strip("/"))  # As copied from a tile's URL.
        if tile.z <= MAX_ZOOM and 0 <= min(tile) <= max(tile) < 2**31:
            return tile
    except (TypeError, ValueError):
        pass
    raise ProjectError(f"{text} is not a tile's address.\nWrite Z/X/Y, such as 12/2200/1343.")

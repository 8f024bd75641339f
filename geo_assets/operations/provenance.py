"""Query the lineage for what a tile was made from, and for what was made from a source."""

import os
from collections.abc import Sequence
from datetime import datetime

from geo_assets.core.errors import LineageError, ProjectError
from geo_assets.core.geometry.lonlat import LONLAT
from geo_assets.core.grid import MAX_ZOOM, Tile
from geo_assets.core.periods import pyramid_name
from geo_assets.engine.explain import explain_point, explain_tile
from geo_assets.ledger.periods import require_pyramid
from geo_assets.ledger.releases import Release, choose_release, served_number
from geo_assets.lineage import graph
from geo_assets.lineage.explain import Explanation, with_decisions
from geo_assets.lineage.impact import Impact, impact_of
from geo_assets.lineage.json_validation import is_storable
from geo_assets.lineage.records import Record, find_records
from geo_assets.lineage.search import Search, search_records
from geo_assets.operations.connection import query_connection
from geo_assets.project import Project
from geo_assets.project.crs_setting import check_crs_option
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
    period: str | None = None,
    crs: str | None = None,
) -> Explanation:
    """Explain what a tile, or the pixel at a point, was made from.

    Give either `tile` or `point`. Without `release` or `as_of`, the served release is explained.

    Args:
        project: The project, from `load_project`.
        layer: The layer's name. A layer that was removed from the project can still be explained.
        tile: The tile's address, as "Z/X/Y" or (z, x, y).
        point: A longitude and a latitude in degrees, or an easting and a northing in `crs`.
        zoom: The zoom at which to look at `point`. The default is the layer's top zoom.
        release: The number of the release to explain.
        as_of: Explain the release that was served at this time, which must have a time zone.
        period: The period to explain, which a layer with periods needs.
        crs: The coordinate system of `point`, such as "EPSG:25832".

    Returns:
        The tile's recipe, who built it and when, and its sources. For a vector layer the result
        also lists the features.

    Raises:
        GeoAssetsError: If the arguments conflict or are invalid, or there is no such layer,
            release or tile.
    """
    if (tile is None) == (point is None) or (tile is not None and (zoom, crs) != (None, None)):
        raise ProjectError(
            "Give either Z/X/Y, or --point LON,LAT with an optional --zoom and --crs."
        )
    if crs is not None:
        check_crs_option(crs)
    elif point and not (abs(point[0]) <= 180 and abs(point[1]) <= 90):
        raise ProjectError(
            f"{point[0]},{point[1]} is not a point on Earth.\nGive degrees, longitude first, "
            "or name the point's coordinate system with --crs."
        )
    address = None if tile is None else _parse_address(tile)
    with query_connection(project) as connection:
        chosen = _requested_release(connection, project, layer, period, release, as_of)
        if address:
            answer = explain_tile(connection, store_of(project), chosen, address)
        else:
            assert point is not None
            zoom = chosen.top_zoom if zoom is None else zoom
            answer = explain_point(
                connection, store_of(project), chosen, point, zoom, crs or LONLAT
            )
        return with_decisions(connection, answer, chosen, as_of)


def impact(project: Project, source: str | os.PathLike[str], *, references: bool = False) -> Impact:
    """List the layers, tiles and datasets that were derived from a source.

    Args:
        project: The project, from `load_project`.
        source: A path, a URI, a scene's name, a record's id, or at least 8 digits of a SHA-256
            digest. The file need not exist any more.
        references: Also include what only consulted the source, as a layer consults its cutline.

    Returns:
        The records that match `source`, the layers and datasets derived from them, and any other
        places where the same content was recorded.

    Raises:
        GeoAssetsError: If nothing in the lineage matches `source`.
    """
    with query_connection(project) as connection:
        records = find_records(connection, os.fspath(source))
        return impact_of(connection, records, references=references)


def search_lineage(project: Project, search: Search) -> tuple[list[Record], bool]:
    """Find sources, datasets and manifests by place, time and parameter.

    Args:
        project: The project whose lineage is searched.
        search: The conditions, all of which a record must meet.

    Returns:
        The matching records, newest first, and whether the search's limit left any out.

    Raises:
        GeoAssetsError: If a time window, the box or the distance is invalid.
    """
    with query_connection(project) as connection:
        return search_records(connection, search)


def lineage_graph(
    project: Project,
    subject: str | None,
    release: int | None,
    *,
    descendants: bool,
    period: str | None = None,
) -> graph.Graph:
    """Load the lineage graph of a release, of a record, or of the whole project.

    Args:
        project: The project whose lineage is read.
        subject: A layer's name, or anything that `impact` accepts. None stands for every served
            release and every dataset that has not been corrected or withdrawn.
        release: The release to use if the subject is a layer. None stands for the served release.
        descendants: If the subject is a record, also include what was made from it.
        period: The period to use if the subject is a layer. None stands for the whole layer.

    Returns:
        The graph, which is never empty.

    Raises:
        GeoAssetsError: If nothing matches the subject, or `release` is given without a layer.
    """
    with query_connection(project) as connection:
        if period is not None:
            if not subject:
                raise ProjectError("--period needs a layer.\nName a layer, or leave out --period.")
            chosen = _requested_release(connection, project, subject, period, release, None)
            return graph.release_graph(connection, chosen)
        if subject and (subject in project.layers or _is_served(connection, subject)):
            return graph.release_graph(connection, choose_release(connection, subject, release))
        if release is not None:
            raise ProjectError("--release needs a layer.\nName a layer, or leave out --release.")
        if subject is None:
            whole = graph.whole_graph(connection)
            if not whole.records:
                raise LineageError("Nothing has been made yet.\nRun `geo-assets build`.")
            return whole
        ids = [record.id for record in find_records(connection, subject)]
        return (graph.surroundings if descendants else graph.ancestry)(connection, ids)


def _requested_release(
    connection: Connection,
    project: Project,
    layer_name: str,
    period: str | None,
    number: int | None,
    as_of: datetime | None,
) -> Release:
    """Return the release with this number, the one served at `as_of`, or the one served now."""
    if number is not None and as_of is not None:
        raise ProjectError("Give either --release or --as-of, but not both.")
    if as_of is not None and not getattr(as_of, "tzinfo", None):
        raise ProjectError(f"{as_of} is not a moment in time.\nGive a datetime with its tzinfo.")
    # A layer that was removed from the project file keeps its history, so it is not refused.
    name = pyramid_name(layer_name, period)
    if project.find(layer_name) or not _is_served(connection, name):
        (selected,) = project.select(layer_name, period)
        require_pyramid(connection, selected)
        name = selected.name
    return choose_release(connection, name, number, as_of)


def _is_served(connection: Connection, layer_name: str) -> bool:
    return is_storable(layer_name) and served_number(connection, layer_name) is not None


def _parse_address(address: str | Sequence[int]) -> Tile:
    """Parse a tile's address, which may have an extension if it was copied from a URL."""
    text = address if isinstance(address, str) else "/".join(map(str, address))
    try:
        tile = Tile.parse(text.partition(".")[0].strip("/"))
        if tile.z <= MAX_ZOOM and 0 <= min(tile) <= max(tile) < 2**31:
            return tile
    except (TypeError, ValueError):
        pass
    raise ProjectError(f"{text} is not a tile's address.\nWrite Z/X/Y, such as 12/2200/1343.")

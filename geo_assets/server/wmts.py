"""Write the capabilities document of WMTS 1.0, in its RESTful form."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from pyproj import CRS

from geo_assets.core.grid import Grid
from geo_assets.project import Layer
from geo_assets.publish.description import Description

PATH = "WMTSCapabilities.xml"

_NAMESPACES = {
    "xmlns": "http://www.opengis.net/wmts/1.0",
    "xmlns:ows": "http://www.opengis.net/ows/1.1",
    "xmlns:xlink": "http://www.w3.org/1999/xlink",
}
_STANDARD_PIXEL = 0.00028
"""The size in metres of the screen pixel from which WMTS computes scale denominators."""
_METRES_PER_DEGREE = math.pi * 6378137 / 180


class WmtsLayer(NamedTuple):
    """One layer to offer, with its periods in order if it has any."""

    layer: Layer
    description: Description
    periods: Sequence[str] = ()
    default: str | None = None
    """The period for a client that names none, if it is not the newest."""


def capabilities(layers: Sequence[WmtsLayer], base: str) -> bytes:
    """Return the XML document for the layers. `base` is the server's URL."""
    root = Element("Capabilities", {**_NAMESPACES, "version": "1.0.0"})
    service = SubElement(root, "ows:ServiceIdentification")
    _add_texts(service, Title="geo-assets", ServiceType="OGC WMTS", ServiceTypeVersion="1.0.0")
    operations = SubElement(root, "ows:OperationsMetadata")
    for name, address in (("GetCapabilities", f"{base}/{PATH}"), ("GetTile", f"{base}/")):
        http = _add_nested(
            SubElement(operations, "ows:Operation", name=name), "ows:DCP", "ows:HTTP"
        )
        get = SubElement(http, "ows:Get", {"xlink:href": address})
        constraint = SubElement(get, "ows:Constraint", name="GetEncoding")
        _add_texts(SubElement(constraint, "ows:AllowedValues"), Value="RESTful")
    contents = SubElement(root, "Contents")
    for offered in layers:
        _fill_layer(SubElement(contents, "Layer"), offered, base)
    for offered in layers:
        _fill_matrix_set(SubElement(contents, "TileMatrixSet"), offered.description)
    SubElement(root, "ServiceMetadataURL", {"xlink:href": f"{base}/{PATH}"})
    indent(root)
    return bytes(tostring(root, "UTF-8", xml_declaration=True))


def _fill_layer(element: Element, offered: WmtsLayer, base: str) -> None:
    """Fill in the Layer element of one layer."""
    layer, description, periods, default = offered
    release, grid = description.release, description.release.grid
    attribution = layer.settings.attribution
    _add_texts(element, Title=layer.name, **({"Abstract": attribution} if attribution else {}))
    lower, upper = _join_numbers(description.bounds[:2]), _join_numbers(description.bounds[2:])
    _add_texts(SubElement(element, "ows:WGS84BoundingBox"), LowerCorner=lower, UpperCorner=upper)
    _add_texts(element, Identifier=layer.name)
    lower, upper = (_corner(grid, *description.grid_bounds[at : at + 2]) for at in (0, 2))
    box = SubElement(element, "ows:BoundingBox", crs=_crs(grid))
    _add_texts(box, LowerCorner=lower, UpperCorner=upper)
    _add_texts(SubElement(element, "Style", isDefault="true"), Identifier="default")
    SubElement(element, "Format").text = media_type = f"image/{release.recipe.format}"
    if periods:
        dimension = SubElement(element, "Dimension")
        _add_texts(dimension, Identifier="Time")
        SubElement(dimension, "Default").text = default or periods[-1]
        for period in periods:
            SubElement(dimension, "Value").text = period
    _add_nested(element, "TileMatrixSetLink", "TileMatrixSet").text = _set_name(description)
    folder = f"{base}/{layer.name}{'/{Time}' if periods else ''}"
    template = f"{folder}/{{TileMatrix}}/{{TileCol}}/{{TileRow}}.{release.recipe.extension}"
    SubElement(element, "ResourceURL", format=media_type, resourceType="tile", template=template)


def _fill_matrix_set(element: Element, description: Description) -> None:
    """Fill in a TileMatrixSet element with the zooms of one layer.

    Each layer has its own set, because clients assume that every matrix in a set has tiles.
    """
    release, grid = description.release, description.release.grid
    _add_texts(element, Identifier=_set_name(description), SupportedCRS=_crs(grid))
    crs = CRS(grid.crs)
    metres_per_unit = (
        _METRES_PER_DEGREE if crs.is_geographic else crs.axis_info[0].unit_conversion_factor
    )
    for zoom in range(release.min_zoom, release.top_zoom + 1):
        matrix = SubElement(element, "TileMatrix")
        _add_texts(matrix, Identifier=str(zoom))
        columns, rows = grid.shape(zoom)
        for tag, value in {
            "ScaleDenominator": grid.pixel_size(zoom) * metres_per_unit / _STANDARD_PIXEL,
            "TopLeftCorner": _corner(grid, grid.left, grid.top),
            "TileWidth": grid.tile_size,
            "TileHeight": grid.tile_size,
            "MatrixWidth": columns,
            "MatrixHeight": rows,
        }.items():
            SubElement(matrix, tag).text = str(value)


def _set_name(description: Description) -> str:
    return f"{description.release.layer}-grid"


def _crs(grid: Grid) -> str:
    return f"urn:ogc:def:crs:EPSG::{grid.srid}" if grid.srid else grid.crs


def _corner(grid: Grid, x: float, y: float) -> str:
    """Format a point in the axis order of the grid's CRS.

    The axes are told apart by name, because in a polar CRS both may point north.
    """
    first = CRS(grid.crs).axis_info[0].name.lower()
    return _join_numbers((y, x) if "northing" in first or "latitude" in first else (x, y))


def _join_numbers(values: Iterable[float]) -> str:
    return " ".join(map(str, values))


def _add_texts(parent: Element, **children: str) -> None:
    """Add a text element in the OWS namespace for each keyword argument."""
    for tag, text in children.items():
        SubElement(parent, f"ows:{tag}").text = text


def _add_nested(parent: Element, *tags: str) -> Element:
    """Add a chain of elements, each inside the previous one, and return the innermost."""
    for tag in tags:
        parent = SubElement(parent, tag)
    return parent

"""Surfaces are drawn as their footprints and curves as lines, and heights and measures are lost."""

import math
import sqlite3
import struct
from contextlib import closing

import numpy as np
import pytest
import shapely

from tests.support.features import cutline_area, read, shapes, write_column

pytestmark = pytest.mark.filterwarnings("ignore:Registering non-standard")

Z, M, ZM = 1000, 2000, 3000
POLYGON, COLLECTION, ARC, CURVE_POLYGON, POLYHEDRON, TIN, TRIANGLE = 3, 7, 8, 10, 15, 16, 17


def path_of(points):
    return struct.pack("<I", len(points)) + np.array(points, "<f8").tobytes()


def group(kind, *members):
    return struct.pack("<BII", 1, kind, len(members)) + b"".join(members)


def face(kind, *corners):
    return group(kind, path_of([*corners, corners[0]]))


A, B, C, D = (0, 0, 0), (1, 0, 0), (1, 1, 0), (0, 1, 0)
TOP, OVER_A = (0.5, 0.5, 9), (0, 0, 9)
SIDES = [(A, B, TOP), (B, C, TOP), (C, D, TOP), (D, A, TOP), (A, B, OVER_A), (A, C, B)]
PYRAMID = group(TIN + Z, *(face(TRIANGLE + Z, *side) for side in SIDES))
SURFACES = {
    "tin": PYRAMID,
    "measured": group(TIN + ZM, *(face(TRIANGLE + ZM, *((*p, 5) for p in s)) for s in SIDES)),
    "polyhedron": group(POLYHEDRON + Z, *(face(POLYGON + Z, *side) for side in SIDES)),
    "collection": group(COLLECTION + Z, PYRAMID, face(POLYGON + Z, A, B, C, D)),
}
CIRCLE = group(CURVE_POLYGON, struct.pack("<BI", 1, ARC) + path_of([(0, 0), (2, 0), (0, 0)]))


def shape_in(path, wkb, **options):
    (shape,) = shapes(write_column(path, ["a"], [wkb], **options), grid="WorldCRS84Quad")
    return shape


@pytest.mark.parametrize("suffix", [".gpkg", ".fgb"])
@pytest.mark.parametrize("surface", SURFACES)
def test_a_surface_is_its_footprint(tmp_path, surface, suffix):
    assert shape_in(path := tmp_path / f"a{suffix}", SURFACES[surface]).equals(
        shapely.box(0, 0, 1, 1)
    )
    assert read(path)[1].repaired == 0
    assert cutline_area(path) == pytest.approx(1)


@pytest.mark.parametrize("surface", ["tin", "polyhedron", "collection"])
def test_a_multipatch_is_its_footprint(tmp_path, surface):
    options = {"layer_options": {"SHPT": "MULTIPATCH"}}
    found = shape_in(tmp_path / "a.shp", SURFACES[surface], **options)
    assert found.equals(shapely.box(0, 0, 1, 1))


def test_a_layer_may_declare_that_it_holds_triangles(tmp_path):
    path = write_column(tmp_path / "a.gpkg", ["a"], [face(TRIANGLE + Z, A, B, C)])
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("UPDATE gpkg_geometry_columns SET geometry_type_name = 'TRIANGLE'")
    assert shapes(path, grid="WorldCRS84Quad")[0].equals(shapely.Polygon([A, B, C]))


def test_a_wall_alone_is_a_line(tmp_path):
    found = shape_in(tmp_path / "a.gpkg", group(TIN + Z, face(TRIANGLE + Z, A, B, OVER_A)))
    assert found.equals(shapely.LineString([A, B]))


@pytest.mark.parametrize("suffix", [".gpkg", ".fgb"])
def test_a_curve_is_linearized_alone_and_in_a_collection(tmp_path, suffix):
    assert shape_in(tmp_path / f"a{suffix}", CIRCLE).area == pytest.approx(math.pi, rel=0.002)
    well = shapely.Point(5, 5)
    found = shape_in(tmp_path / f"b{suffix}", group(COLLECTION, well.wkb, CIRCLE))
    assert found.area == pytest.approx(math.pi, rel=0.002)
    assert found.intersects(well)


@pytest.mark.parametrize("suffix", [".gpkg", ".fgb", ".shp"])
def test_measures_are_dropped(tmp_path, suffix):
    line = struct.pack("<BI", 1, 2 + M) + path_of([(0, 0, 7), (1, 1, 8)])
    assert shape_in(tmp_path / f"a{suffix}", line).wkt == "LINESTRING (0 0, 1 1)"

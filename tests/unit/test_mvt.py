"""The encoder of vector tiles, checked with an outside decoder and with GEOS."""

import json

import mapbox_vector_tile
import numpy as np
import pytest
import shapely

from geo_assets.core.grid import VECTOR_BUFFER, VECTOR_UNITS
from geo_assets.vector import mvt

REACH = shapely.box(*[-VECTOR_BUFFER] * 2, *[VECTOR_UNITS + VECTOR_BUFFER] * 2)


def packed(pieces):
    ends = np.cumsum([0, *map(len, pieces)])
    return np.frombuffer(b"".join(pieces), np.uint8), np.column_stack([ends[:-1], ends[1:]])


def encoded(drawing, keys, properties, hidden=()):
    pairs = zip(keys, properties, strict=True)
    records = packed([f"{key}\0{text}\0".encode() for key, text in pairs])
    tags = sum(text.count(":") for text in properties)
    data = mvt.encode_layer("é", drawing, *records, tags=tags, key_start=0, hidden=hidden)
    return mapbox_vector_tile.decode(data)["é"]["features"] if data else []


def drawn(shapes, tolerance=0.0):
    """Return the decoded shape for each position that has one. The tile is 4,096 units wide."""
    wkb, spans = packed(shapely.to_wkb(shapes, byte_order=1))
    drawing = mvt.draw(wkb, spans, (0, VECTOR_UNITS), 1, np.full(len(shapes), tolerance))
    features = encoded(drawing, range(len(shapes)), ["{}"] * len(shapes))
    return {feature["id"]: shapely.geometry.shape(feature["geometry"]) for feature in features}


def star(chance, centre, radius):
    angles = np.sort(chance.uniform(0, 2 * np.pi, chance.integers(3, 30)))
    radii = radius * chance.uniform(0.2, 1, len(angles))
    ring = centre + np.column_stack([np.cos(angles), np.sin(angles)]) * radii[:, None]
    return shapely.make_valid(shapely.Polygon(ring), method="structure")


@pytest.mark.parametrize("tolerance", [0.0, 1.0, 8.0])
def test_every_polygon_that_is_drawn_is_valid_and_in_its_place(tolerance):
    chance, shapes = np.random.default_rng(1), []
    for _ in range(1500):
        centre, radius = chance.uniform(-300, 4400, 2), 10 ** chance.uniform(0.3, 3.8)
        shape = star(chance, centre, radius)
        for _ in range(chance.integers(3)):  # These make holes, islands in them, and other parts.
            shape ^= star(chance, centre + chance.normal(0, radius / 4, 2), radius / 8)
        shapes.append(shape.reverse() if chance.integers(2) else shape)
    found = drawn(shapes, tolerance)
    assert len(found) > 600
    assert sum(shapely.get_num_interior_rings(list(found.values())) > 0) > 30
    for position, shape in found.items():
        expected = shapes[position] & REACH
        assert shape.is_valid, shapes[position].wkt
        assert REACH.covers(shape)
        assert (shape ^ expected).area <= (tolerance + 1) * (expected.length + shape.length)


@pytest.mark.parametrize("tolerance", [0.0, 4.0])
def test_lines_are_clipped_and_keep_their_direction(tolerance):
    chance = np.random.default_rng(2)
    steps = (chance.normal(0, 10 ** chance.uniform(1, 3.3), (20, 2)) for _ in range(400))
    shapes = [shapely.LineString(chance.uniform(0, 4096, 2) + step.cumsum(0)) for step in steps]
    found = drawn(shapes, tolerance)
    inner = REACH.buffer(-tolerance - 2)
    assert found.keys() >= {n for n, shape in enumerate(shapes) if (shape & inner).length > 20}
    for position, shape in found.items():
        given = shapes[position]
        assert REACH.covers(shape)
        assert given.buffer(tolerance + 2).covers(shape)
        assert (given & inner).is_empty or shape.buffer(tolerance + 2).covers(given & inner)
        if inner.covers(given):
            assert shape.coords[0] == tuple(np.round(given.coords[0]))


def test_a_shape_that_needs_repair_or_lies_outside_is_left_undrawn():
    fork = shapely.box(100, -500, 400, 100) - shapely.box(200, -200, 300, 200)
    speck, circle = shapely.box(0.1, 0.1, 0.3, 0.3), shapely.Point(2000, 2000).buffer(900, 300)
    points = shapely.Point(5000, 0), shapely.MultiPoint([(1, 1), (2, 2)]), shapely.Point(-9.6, 3.2)
    assert drawn([fork, speck, circle, *points]) == {5: shapely.Point(-10, 3)}


def test_shapes_in_tile_units_are_written_as_they_are():
    ring = [(0, 0), (9, 0), (9, 9), (0, 0)]
    shapes = [shapely.MultiPoint(ring[:2]), shapely.Polygon(ring), shapely.MultiLineString([ring])]
    drawing = mvt.draw_unchanged([*shapely.to_wkb(shapes, byte_order=1), b""])
    flipped = shapely.transform(shapes, lambda points: points * (1, -1) + (0, VECTOR_UNITS))
    found = [
        shapely.geometry.shape(one["geometry"]) for one in encoded(drawing, "abcd", ["{}"] * 4)
    ]
    assert shapely.equals(found, flipped).all()


def test_properties_keep_their_values_and_types_and_whole_keys_become_ids():
    values = {
        'a "b", c:': 'ß\\ "x"}\n\t\x01\x1f u0041 🗺',
        "text": "7",
        "whole": 7,
        "least": -(2**63),
        "most": 2**63 - 1,
        "real": -0.1,
        "yes": True,
        "no": False,
        "same": "text",
    }
    text = json.dumps(values | {"hid\n": 1}, ensure_ascii=False)[:-1]
    text += f', "tiny": 0.000000000000001, "huge": 17{"0" * 307}}}'
    keys = ["0", "007", "-1", str(2**63 - 1), str(2**63), "12a"]
    drawing = mvt.draw_unchanged([shapely.Point(1, 1).wkb] * len(keys))
    features = encoded(drawing, keys, [text] * len(keys), hidden=["hid\n", "absent"])
    assert [feature["id"] for feature in features] == [0, 0, 0, 2**63 - 1, 0, 0]
    for feature in features:
        assert repr(feature["properties"]) == repr(values | {"tiny": 1e-15, "huge": 1.7e308})

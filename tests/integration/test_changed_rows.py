"""Only the changed rows of a vector file are parsed, and the result is that of a clean build."""

import pytest
import shapely

from geo_assets.vector import records
from geo_assets.vector.formats import features
from tests.support.features import write_geojson

BOW_TIE = shapely.Polygon([(13.1, 52.1), (13.2, 52.2), (13.2, 52.1), (13.1, 52.2)])


def row(number, use="farm"):
    return shapely.box(13 + number / 50, 52, 13.01 + number / 50, 52.01), {"n": number, "use": use}


@pytest.fixture
def parsed(monkeypatch):
    """The number of rows in each call that parses geometries."""
    counts, project = [], features.project_shapes
    monkeypatch.setattr(
        features,
        "project_shapes",
        lambda wkb, *rest: counts.append(len(wkb)) or project(wkb, *rest),
    )
    return counts


def deliver(site, parsed, rows):
    """Build, and return the number of parsed rows, the tiles and the description of the file."""
    write_geojson(site.scenes / "a.geojson", rows)
    parsed.clear()
    site.build()
    facts = site.sql("SELECT facts FROM scene_change ORDER BY revision DESC LIMIT 1")
    return sum(parsed), site.files(), facts


@pytest.mark.parametrize("settings", [{"key": "n"}, {}])
def test_a_delivery_parses_only_its_new_rows(site, parsed, settings):
    site.configure(format="mvt", zoom=[8, 9], **settings)
    odd = [(BOW_TIE, {"n": 90, "use": "bog"}), (None, {"n": 91, "use": "none"})]
    deliver(site, parsed, [*map(row, range(10)), *odd])
    rows = [*odd, row(3, "road"), *map(row, range(4, 11))]
    count, *incremental = deliver(site, parsed, rows)
    assert count == 2

    site.sql("DELETE FROM scene_inventory RETURNING 1")
    assert deliver(site, parsed, rows[::-1]) == (len(rows), *incremental)


def test_further_copies_of_a_row_without_a_key_are_features_too(site, parsed):
    site.configure(format="mvt", zoom=[8, 9])
    deliver(site, parsed, [row(1), row(2), row(2)])
    rows = [row(1), row(1), row(1), row(2)]
    _, *incremental = deliver(site, parsed, rows)
    assert site.sql("SELECT count(*) FROM feature") == [(4,)]

    site.sql("DELETE FROM scene_inventory RETURNING 1")
    assert deliver(site, parsed, rows[::-1]) == (len(rows), *incremental)


def test_the_features_of_a_tile_may_be_fetched_in_several_queries(site, server, monkeypatch):
    site.configure(format="mvt", zoom=[8, 9], key="n")
    write_geojson(site.scenes / "a.geojson", [*map(row, range(10))])
    expected = site.clean_build(server)
    monkeypatch.setattr(records, "BYTES_PER_QUERY", 2000)
    site.build()
    assert site.published() == expected

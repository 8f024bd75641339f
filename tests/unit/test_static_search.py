"""The setting `search` on a static catalog, which has no API to apply it."""

import pytest

from geo_assets.core.errors import ProjectError
from tests.support.stac import catalog, item, link, listed, write

ITEMS = {
    "may": ("2026-05-31T23:59:59.5Z", 5, [0, 0, 1, 1]),
    "june": ("2026-06-01T00:00:00Z", 40, [2, 0, 3, 1]),
    "fiji": ("2026-07-01T00:00:00Z", None, [179, -17, -179, -16]),
}
UNDER_20 = {"op": "<", "args": [{"property": "eo:cloud_cover"}, 20]}


@pytest.fixture(autouse=True)
def written(tmp_path):
    documents = {"catalog.json": catalog(*(link("item", f"{name}.json") for name in ITEMS))}
    for name, (moment, cover, bbox) in ITEMS.items():
        properties = {"datetime": moment, "eo:cloud_cover": cover}
        documents[f"{name}.json"] = item(name, f"{name}.tif", properties) | {"bbox": bbox}
        documents[f"{name}.tif"] = b"pixels"
    write(tmp_path, documents)


@pytest.mark.parametrize(
    ("search", "names"),
    [
        ({"datetime": "2026-05-01/2026-05-31"}, {"may"}),
        ({"datetime": "2026-06-01T00:00:00Z/.."}, {"june", "fiji"}),
        ({"bbox": [2.5, 0.5, 9, 9]}, {"june"}),
        ({"bbox": [-180, -20, -179.5, 0]}, {"fiji"}),
        ({"intersects": {"type": "Point", "coordinates": [0.5, 0.5]}}, {"may"}),
        ({"query": {"eo:cloud_cover": {"gte": 5, "lt": 40}}}, {"may"}),
        ({"filter": "eo:cloud_cover <= 40 AND id <> 'may'"}, {"june"}),
        ({"filter": {"op": "and", "args": [UNDER_20]}}, {"may"}),
        ({"query": {"datetime": {"eq": "2026-06-01T02:00:00.000+02:00"}}}, {"june"}),
        ({"filter": "(datetime > TIMESTAMP('2026-06-01T00:00:00Z')) AND (id <> 'may')"}, {"fiji"}),
        (
            {"filter": {"op": "<", "args": [{"property": "datetime"}, {"date": "2026-06-01"}]}},
            {"may"},
        ),
        ({"ids": ["fiji", "june"], "datetime": "../2026-06-30"}, {"june"}),
    ],
)
def test_a_search_selects_by_time_place_and_properties(tmp_path, search, names):
    assert {scene.name for scene in listed(tmp_path, "catalog.json", search=search)} == names


def test_an_item_that_is_left_out_may_lack_its_file(tmp_path):
    (tmp_path / "fiji.tif").unlink()
    assert len(listed(tmp_path, "catalog.json", search={"bbox": [0, 0, 9, 9]})) == 2


def test_a_condition_that_needs_an_api_is_refused(tmp_path):
    with pytest.raises(ProjectError, match="cannot be applied to a static catalog"):
        listed(tmp_path, "catalog.json", search={"filter": "id = 'may' OR id = 'june'"})

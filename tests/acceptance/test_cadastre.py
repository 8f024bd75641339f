"""The guide to a tileset from PostGIS, GeoParquet and CSV, with its style drawn in Chromium."""

import json
import shlex

import pytest
import requests
import shapely
from pyproj import CRS

from tests.support.browser import chromium, maplibre, new_page
from tests.support.manual import blocks, shell_lines
from tests.support.serving import serving
from tests.support.site import command
from tests.support.tables import execute, write_parquet, write_table

GUIDE = "guides/cadastre.md"
DRAW = """async (style) => {
  const map = window.map = new maplibregl.Map({ container: document.body, style });
  map.on("error", (event) => console.error(event.error.message));
  await map.once("load");
  const [west, south, east, north] = map.getStyle().sources.cadastre.bounds;
  map.jumpTo({ center: [(west + east) / 2, (south + north) / 2], zoom: 15 });
  await map.once("idle");
  return map.queryRenderedFeatures().map((one) => [one.sourceLayer, one.id, one.properties]);
}"""

pytestmark = [pytest.mark.long, pytest.mark.filterwarnings("ignore:coroutine .* was never awaited")]


def write_sources(folder, land):
    corners = [(380_000 + 100 * x, 5_260_000 + 100 * y) for x in range(4) for y in range(3)]
    parcels = [
        (
            shapely.box(x, y, x + 100, y + 100),
            {"id": n, "use": "farm", "number": "1", "area": 10**4 + n % 2},
        )
        for n, (x, y) in enumerate(corners, 1)
    ]
    execute(land, "CREATE EXTENSION postgis")
    write_table(land, "parcel", parcels, 25833)
    buildings = [(shape.buffer(-35), {"id": values["id"]}) for shape, values in parcels]
    write_parquet(folder / "buildings.parquet", buildings, crs=CRS(25833).to_json_dict())
    (folder / "addresses.csv").write_text(*blocks(GUIDE, "csv"), encoding="utf-8-sig")


def test_the_guide_gives_one_styled_map_that_follows_an_edit(tmp_path, server):
    (tmp_path / "geo-assets.toml").write_text(*blocks(GUIDE, "toml"))
    first, *rest = (shlex.split(line)[1:] for line in shell_lines(GUIDE))
    with server.database("template1") as land:
        write_sources(tmp_path, land)
        command(tmp_path, *first, LAND_DATABASE=land)
        execute(land, *blocks(GUIDE, "sql"))
        plan, _, history = (command(tmp_path, *line, LAND_DATABASE=land).stdout for line in rest)
    assert "changed: parcels/7" in plan
    assert "garden" in history

    with serving(tmp_path) as base, chromium() as browser, new_page(browser, maplibre()) as page:
        style = f"{base}/cadastre/style.json"
        published = (tmp_path / "tiles/cadastre/style.json").read_text()
        assert requests.get(style).json() == json.loads(
            published.replace("https://tiles.example.org", base)
        )
        page.goto(f"{base}/healthz")
        page.set_content('<body style="height: 700px; margin: 0">')
        page.add_script_tag(path=maplibre() / "maplibre-gl.js")
        drawn = page.evaluate(DRAW, style)  # MapLibre validates the style, and reports any error.
        assert page.faults == []
        assert {name for name, _, _ in drawn} == {"parcels", "buildings", "addresses"}
        assert ["parcels", 7, {"id": 7, "use": "garden", "number": "1"}] in drawn
        assert {"code": "0017", "street": "Mill Lane"} in [values for _, _, values in drawn]

        page.goto(base)
        page.wait_for_selector('body[data-drawn="cadastre@2"]')
        assert "buildings" in page.locator("body").inner_text()
        assert page.faults == []

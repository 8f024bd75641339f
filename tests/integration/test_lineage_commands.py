"""`lineage search`, `graph` and `export`."""

import json
import re
from datetime import UTC, date, datetime

import jsonschema
import pyproj
import pytest
from lxml import etree

from geo_assets import Dataset, Source
from geo_assets.core.keys import RASTER_RENDERER
from tests.support.scenes import GREEN, RED, flat, public_file
from tests.support.site import LAYER, described

ISO = "schemas/iso19139/plugins/profiles/apiso/schemas/ogc/iso/19139/20070417/gmd/gmd.xsd"
AWKWARD = 'Zürich <b>&"] --> x\x1b[31m'


def found(site, *arguments):
    return [one["label"] for one in site.ask_json("lineage", "search", *arguments)["records"]]


@pytest.fixture
def derived(site):
    """a.tif is made from a raw file and a table; b.tif comes from outside."""
    raw = described(Source, "raw", extent=(170, -20, -170, -10), acquired_at=date(2026, 1, 5))
    scene = Dataset(site.deliver("a.tif", flat(RED)), label=AWKWARD)
    options = {"references": [described(Source, "table")], "parameters": {"note": AWKWARD}}
    site.derive("", raw, product=scene, algorithm="stretch", **options)
    site.deliver("b.tif", flat(GREEN), 200)
    site.build()
    return site


def test_search_by_box_and_by_distance_in_metres(site):
    places = {"arctic": (20, 78, 21, 79), "fiji": (179, -18, -179, -17), "alps": (7, 46, 8, 47)}
    for name, extent in places.items():
        site.derive("", product=described(Dataset, name, extent=extent))
    assert found(site, "--box", "0,40,30,80") == ["alps", "arctic"]
    assert (
        found(site, "--box", "178,-20,-178,0") == found(site, "--near", "-179.5,-17.5") == ["fiji"]
    )
    assert found(site, "--box", "-170,-20,170,0") == []
    for name, corner, azimuth in [("arctic", (21, 78), 135), ("fiji", (-179, -17), 45)]:
        point = "{},{}".format(*pyproj.Geod(ellps="WGS84").fwd(*corner, azimuth, 50_000))
        assert found(site, "--near", point, "--within", 50_020) == [name]
        assert found(site, "--near", point, "--within", 49_980) == []
    assert "needs --near" in site.ask("lineage", "search", "--within", 5, status=2)
    assert "no box" in site.ask("lineage", "search", "--box", "5e5,5e6,6e5,6e6", status=2)


def test_search_by_parameter(site):
    site.derive("a", parameters={"gain": 2, "model": {"name": "x'y"}})
    site.derive("b", parameters={"gain": "2"})
    site.derive("c", parameters={"gain": 3})
    assert found(site, "--parameter", "gain=2") == ["b", "a"]
    assert found(site, "--parameter", "gain=2", "--parameter", "model.name=x'y") == ["a"]
    assert "Raise --limit" in site.ask("lineage", "search", "--limit", 2)


def test_what_we_held_then_about_january_is_one_query(site):
    site.configure(acquired="%Y%m%d")
    for name in ("s_20260105.tif", "s_20260131.tif", "s_20260201.tif"):
        site.deliver(name, flat(RED))
    site.build()
    then = datetime.now(UTC).isoformat()
    site.deliver("s_20260105.tif", flat(GREEN))
    site.deliver("s_20260110.tif", flat(GREEN))
    (site.scenes / "s_20260131.tif").unlink()
    site.build()

    def january(*options):
        records = site.ask_json("lineage", "search", "--from=2026-01", "--to=2026-01", *options)
        return sorted((one["valid_at"][:10], bool(one["supersedes"])) for one in records["records"])

    assert january("--as-of", then) == [("2026-01-05", False), ("2026-01-31", False)]
    assert january("--until", then) == january("--as-of", then)
    assert january("--as-of", "2999") == [("2026-01-05", True), ("2026-01-10", False)]
    assert january("--since", then) == january("--as-of", "2999")
    assert len(january()) == 4


def test_the_graph_is_a_tree_in_which_names_are_text(derived):
    text = re.sub(r"  [0-9a-f]{16}", "", derived.ask("lineage", "graph", LAYER))
    assert text.splitlines() == [
        f"map, release 1  geo-assets.tiles {RASTER_RENDERER}",
        "├── a.tif",
        '│   └── Zürich <b>&"] --> x\\x1b[31m  stretch 1',
        "│       ├── raw",
        "│       └── table  (reference)",
        "└── b.tif",
    ]
    downward = derived.ask("lineage", "graph", "s3://archive/raw")
    assert "map, release 1" in downward
    assert "b.tif" not in downward


def test_the_graph_in_mermaid_lets_no_name_become_markup(derived):
    first, *lines = derived.ask("lineage", "graph", "--format", "mermaid").splitlines()
    arrows = [line.split()[1].partition("|")[0] for line in lines if "->" in line]
    assert (first, sorted(arrows)) == ("flowchart LR", ["-->"] * 4 + ["-.->"])
    (awkward,) = (line for line in lines if "Zürich" in line)
    assert "Zürich #60;b#62;#38;#34;#93; --#62; x#27;#91;31m<br>" in awkward


def test_the_iso_19139_export_is_valid_and_whole(derived):
    schema = etree.XMLSchema(file=str(public_file(ISO)))
    derived.derive("apart")
    for subject in ([], ["b.tif"], ["apart"], [LAYER]):
        document = etree.fromstring(derived.ask("lineage", "export", *subject).encode())
        schema.assertValid(document)

    def texts(path):
        return document.xpath(f"{path}/*/text()", namespaces=document.nsmap)

    stretch, tiles = texts("//gmd:LI_ProcessStep/gmd:description")
    assert stretch.startswith('stretch, version 1, made Zürich <b>&"] --> x\\x1b[31m')
    assert '"resampling": "bilinear"' in tiles
    digests = {f"sha256:{row.sha256.hex()}" for row in derived.sql("SELECT sha256 FROM source")}
    assert digests <= set(texts("//gmd:LI_Source//gmd:code"))
    assert "170.0000000" in texts("//gmd:westBoundLongitude")
    assert "-170.0000000" in texts("//gmd:eastBoundLongitude")


def test_the_openlineage_export_is_valid_and_joins_up(derived):
    schema = json.loads(public_file("schemas/OpenLineage.json").read_text())
    validator = jsonschema.Draft202012Validator(schema, format_checker=jsonschema.FormatChecker())
    events = json.loads(derived.ask("lineage", "export", LAYER, "--format", "openlineage"))
    for event in events:
        validator.validate(event)
    stretch, tiles = (event for event in events if event.get("eventType") == "COMPLETE")
    assert [(one["namespace"], one["name"]) for one in stretch["inputs"]] == [
        ("s3://archive", "raw"),
        ("s3://archive", "table"),
    ]
    assert stretch["run"]["facets"]["geoAssets_step"]["parameters"] == {"note": AWKWARD}
    made, taken = stretch["outputs"][0], tiles["inputs"][0]
    assert made["name"] == taken["name"] == str(derived.scenes / "a.tif")
    assert made["facets"]["version"] == taken["facets"]["version"]

"""The server, asked over HTTP and by GDAL's WMTS client."""

import threading
from xml.etree import ElementTree

import morecantile
import numpy as np
import pytest
import rasterio
import requests
from affine import Affine
from pyproj import CRS, Transformer

from tests.support.scenes import BLUE, GREEN, RED, flat, tile_at, write_scene
from tests.support.services import eventually
from tests.support.serving import serving
from tests.support.site import Site, command

CREDIT = "© <b>Ämter</b> & Söhne"
GRIDS = {
    "polar": ("UPSAntarcticWGS84Quad", -40, -70),
    "degrees": ("WorldCRS84Quad", 10, 55),
    "latitude_first": ("WGS1984Quad", 100, -20),
    "northing_first": ("NZTM2000Quad", 174, -38),
    "british": ("british.json", -2, 54),
    "large": ("WebMercatorQuad", -70, -30),
}


@pytest.fixture(scope="module")
def served(server, tmp_path_factory):
    """Each of the other layers has four squares, which meet at its point."""
    with server.database() as url:
        site = Site(tmp_path_factory.mktemp("served"), url)
        site.deliver("a.tif", flat(RED, 300), 20, 20)
        british = morecantile.TileMatrixSet.custom([0, 0, 14e5, 14e5], CRS(27700), maxzoom=14)
        (site.folder / "british.json").write_text(british.model_dump_json())
        squares = np.vstack([np.hstack([flat(RED), flat(GREEN)]), flat(BLUE, 200)])
        for name, (grid, lon, lat) in GRIDS.items():
            corner = Affine(0.002, 0, lon - 0.2, 0, -0.002, lat + 0.2)
            write_scene(site.folder / f"{name}/a.tif", squares, corner, "EPSG:4326")
            size = 512 if name == "large" else 256
            site.other_layers[name] = {"source": name, "grid": grid, "tile_size": size}
        site.configure(attribution=CREDIT)
        site.build()
        with serving(site.folder) as site.base:
            yield site


def test_every_tile_has_the_published_bytes_and_is_not_sent_twice(served):
    assert served.base.startswith("http://127.0.0.1:")
    for name, data in served.files().items():
        reply = requests.get(url := f"{served.base}/map/{name}")
        assert (reply.content, reply.headers["content-type"]) == (data, "image/png")
        assert reply.headers["access-control-allow-origin"] == "*"
        again = requests.get(url, headers={"if-none-match": reply.headers["etag"]})
        assert (again.status_code, again.content) == (304, b"")
    assert requests.get(url, headers={"if-none-match": '"another"'}).content == data
    assert requests.head(url).headers["content-length"] == str(len(data))


def test_what_is_not_a_tile_of_the_layer_is_404_or_204(served):
    assert requests.get(f"{served.base}/map/10/0/0.png").status_code == 204
    tile = tile_at()
    addresses = ["3/0/0", "25/0/0", "10/1024/0", "10/-1/0", "10/a/0", "10/²/0", f"10/{10**30}/0"]
    paths = [f"map/{address}.png" for address in addresses] + [f"map/{tile}.jpg", f"map/{tile}"]
    paths += [f"{layer}/{tile}.png" for layer in ("none", "map@0", "map@9", "map@", "%00", "%ff")]
    paths += [f"map@{10**10}/{tile}.png", "none.json", "-/static/..%2fpage.py", "-/layers/map/none"]
    for path in paths:
        assert requests.get(f"{served.base}/{path}").status_code == 404, path


def test_it_takes_no_writes_and_tells_no_other_host_the_names_of_files(served):
    for method in ("PUT", "POST", "DELETE"):
        assert requests.request(method, f"{served.base}/map/{tile_at()}.png").status_code == 405
    scenes = f"{served.base}/-/layers/map/scenes"
    assert "a.tif" in (reply := requests.get(scenes)).text
    assert "access-control-allow-origin" not in reply.headers
    assert requests.get(scenes, headers={"host": "other.example.org"}).status_code == 400


def test_the_tilejson_leads_to_the_tiles(served):
    document = requests.get(f"{served.base}/map.json").json()
    assert (document["tilejson"], document["attribution"]) == ("3.0.0", CREDIT)
    lon, lat, zoom = document["center"]
    tile = morecantile.tms.get("WebMercatorQuad").tile(lon, lat, zoom)
    reply = requests.get(document["tiles"][0].format(**tile._asdict()))
    assert reply.content == served.files()[f"{zoom}/{tile.x}/{tile.y}.png"]


@pytest.mark.parametrize("layer", GRIDS)
def test_gdal_finds_each_colour_in_its_place_through_wmts(served, layer):
    capabilities, (_, lon, lat) = f"{served.base}/WMTSCapabilities.xml", GRIDS[layer]
    assert CREDIT in ElementTree.fromstring(requests.get(capabilities).content).itertext()
    with (
        rasterio.Env(GDAL_ENABLE_WMS_CACHE=False),
        rasterio.open(f"WMTS:{capabilities},layer={layer}") as service,
    ):
        project = Transformer.from_crs(4326, service.crs, always_xy=True).transform
        steps = [(-0.01, 0.01), (0.01, 0.01), (0.01, -0.01)]
        found = service.sample([project(lon + east, lat + north) for east, north in steps])
        assert [tuple(pixel[:3]) for pixel in found] == [RED, GREEN, BLUE]


def test_a_damaged_tile_is_not_served(built):
    built.garble_object(tile_at())
    with serving(built.folder) as base:
        answer = requests.get(f"{base}/map/{tile_at()}.png")
    assert (answer.status_code, answer.headers.get("etag")) == (503, None)
    assert "verify --deep --repair" in answer.text


@pytest.mark.long
def test_a_new_release_appears_whole_and_the_old_one_stays_by_name(built):
    old, names, seen, done = built.files(), sorted(built.files()), [], threading.Event()

    def read_on():
        with requests.Session() as session:
            while not done.is_set():
                seen.extend((name, session.get(f"{base}/map/{name}").content) for name in names)

    with serving(built.folder) as base:
        (reader := threading.Thread(target=read_on)).start()
        try:
            built.deliver("c.tif", flat(RED), 20, 20)
            command(built.folder, "build")
        finally:
            done.set()
            reader.join()
        new = built.files()
        assert all(data in (old[name], new[name]) for name, data in seen)
        is_new = [data == new[name] for name, data in seen if old[name] != new[name]]
        assert is_new == sorted(is_new)
        assert not is_new[0]

        tile = f"{tile_at()}.png"
        assert requests.get(f"{base}/map/{tile}").content == new[tile] != old[tile]
        named = requests.get(f"{base}/map@1/{tile}")
        assert named.content == requests.get(f"{base}/map/{tile}?release=1").content == old[tile]
        built.ask("gc", "--keep", 1)
        eventually(lambda: requests.get(f"{base}/map@1.json").status_code == 404)
        assert requests.get(f"{base}/map@1/{tile}").status_code == 404

        built.sql(
            "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity "
            "WHERE datname = current_database() AND pid <> pg_backend_pid()"
        )
        statuses = [requests.get(f"{base}/map/10/{16 * x}/0.png").status_code for x in range(2)]
        assert statuses == [204, 204]

"""Reading a catalog's scenes can take longer than its signed links last."""

import hashlib

from geo_assets.raster.survey import survey_scenes
from geo_assets.sources.listing import list_scenes
from tests.support.scenes import RED, flat, placed, write_scene
from tests.support.stac import file_reply, item, layer_of, page, stac_server


def test_a_survey_that_advances_outlasts_several_expiries(tmp_path):
    data = write_scene(tmp_path / "a.tif", flat(RED), placed(0, 0)).read_bytes()
    listings = []

    def items(request):
        listings.append(request)
        return page("", features=[item(f"s{n}", f"{n}.tif?sig={len(listings)}") for n in range(5)])

    def asset(request):
        """The links of each listing last for one more scene than those of the one before."""
        number, token = map(int, request.path[1:].split(".tif?sig="))
        is_valid = number < token or request.headers["Range"] == "bytes=0-0"
        return file_reply(request, data) if is_valid else (403, {}, b"")

    with stac_server({"/": items} | {f"/{n}.tif": asset for n in range(5)}) as server:
        layer = layer_of(tmp_path, f"{server.url}/").resolve()
        scenes = survey_scenes(layer, list_scenes(layer))
    assert [scene.digest for scene in scenes] == [hashlib.sha256(data).digest()] * 5
    assert {scene.files.rasters[0].location[-5:] for scene in scenes} == {"sig=5"}

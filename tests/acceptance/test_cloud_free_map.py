"""The guide to a monthly cloud-free map, run on real scenes behind a STAC API."""

import re
import shlex
from contextlib import contextmanager
from functools import partial

import numpy as np
import pytest
import rasterio
from affine import Affine

from geo_assets.core.grid import Tile
from tests.support import stac
from tests.support.manual import blocks, shell_lines
from tests.support.pictures import decode, stitch
from tests.support.scenes import public_data, write_scene
from tests.support.site import command, command_json

GUIDE = "guides/cloud-free-map.md"
REFLECTANCE = {"raster:bands": [{"nodata": 0, "scale": 0.0001, "offset": -0.1}]}


@contextmanager
def sentinel_api(folder):
    """Serve each band of the public scenes as an asset, with the mask at half the resolution."""
    items, routes = [], {"/": stac.catalog(stac.link("search", "/search"))}
    for source in sorted(public_data("sentinel2_exeter").iterdir()):
        with rasterio.open(source) as scene:
            bands, transform, crs = scene.read(), scene.transform, scene.crs
            item = stac.item(source.stem[:14], properties={"datetime": scene.tags()["datetime"]})
        item["assets"] = {}
        for key, band in zip(("blue", "green", "red", "nir", "scl"), bands, strict=True):
            step, name = 2 if key == "scl" else 1, f"{item['id']}_{key}.tif"
            pixels = band[::step, ::step, None]
            path = write_scene(folder / name, pixels, transform @ Affine.scale(step), crs)
            routes[f"/{name}"] = partial(stac.file_reply, data=path.read_bytes())
            item["assets"][key] = {"href": f"/{name}", **({} if key == "scl" else REFLECTANCE)}
        items.append(item)
    routes["/search"] = {"type": "FeatureCollection", "features": items}
    with stac.stac_server(routes) as api:
        yield f"{api.url}/"


def month(folder):
    """Return the opaque pixels of a month's top zoom."""
    tiles = {
        Tile.parse(str(path.relative_to(folder).with_suffix(""))): decode(path.read_bytes())
        for path in folder.glob("13/*/*.png")
    }
    picture = stitch(tiles, 13)[0]
    return picture[picture[..., 3] == 255][:, :3]


@pytest.mark.long
def test_the_guide_gives_a_cloud_free_map_for_each_month(tmp_path):
    with sentinel_api(tmp_path / "api") as url:
        settings = re.sub(r"https://[^\"]*", url, "\n".join(blocks(GUIDE, "toml")))
        (tmp_path / "geo-assets.toml").write_text(settings)
        *_, explained = [command(tmp_path, *shlex.split(line)[1:]) for line in shell_lines(GUIDE)]
        assert list(command_json(tmp_path, "status")["layers"]["ndvi"]["periods"]) == [
            "2024-06",
            "2024-08",
        ]
    assert re.search(r"08-01 +used(?s:.*)08-16 +not used \(masked\)", explained.stdout)
    for period in ("2024-06", "2024-08"):
        pixels = month(tmp_path / "tiles/exeter" / period)
        assert len(pixels) > 280_000  # The scenes cover about 320,000.
        assert np.mean(pixels.min(axis=1) > 240) < 0.03  # Cloud covers up to 73% of a scene.
        assert (tmp_path / f"exeter-{period}.pmtiles").exists()
        red, green, _ = month(tmp_path / "tiles/ndvi" / period).mean(axis=0)
        assert green > red

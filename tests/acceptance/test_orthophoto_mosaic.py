"""The guide to a seamless mosaic, run on a delivery with frames and colour casts."""

import json
import shlex

import cv2
import numpy as np
import pytest
import rasterio
import shapely
from affine import Affine
from rio_cogeo import cog_validate

from tests.support.manual import blocks, shell_lines
from tests.support.scenes import texture, write_scene
from tests.support.site import command

GUIDE = "guides/orthophoto-mosaic.md"
CORNER = Affine(0.6, 0, 361704.6, 0, -0.6, 3765285)
CASTS = {2016: (0.8, 0.85, 0.9), 2018: (1.1, 1.15, 1.2), 2020: (1, 1, 0.95)}
GROUND = 60 + texture(1, 512, 256) * 0.5
PICTURES = {
    2018: (0, [(130, 6), (440, 14), (430, 250), (118, 240)]),
    2020: (255, [(262, 0), (512, 0), (512, 256), (236, 256)]),
}
"""The colour of each newer flight's frame, and the corners of its picture."""


def made_up(year):
    return (GROUND * CASTS[year]).astype(np.uint8)


def deliver(folder, flown):
    write_scene(folder / "flights/2016/sheet.tif", flown(2016), CORNER, "EPSG:26911")
    for year, (colour, corners) in PICTURES.items():
        inside = cv2.fillPoly(np.zeros((256, 512), np.uint8), [np.array(corners)], 1)
        left, right = min(corners)[0] - 16, max(corners)[0] + 16
        pixels = np.where(inside[..., None], flown(year), colour)[:, left:right].astype(np.uint8)
        path, corner = folder / f"flights/{year}/sheet.tif", CORNER @ Affine.translation(left, 0)
        write_scene(
            path, pixels, corner, "EPSG:26911", compress="jpeg", jpeg_quality=90, tiled=True
        )
    areas = {"2016": (-9, 512), "2018": (150, 300), "2020": (300, 520)}
    features = [
        {
            "type": "Feature",
            "properties": {"flight": name},
            "geometry": shapely.box(*CORNER @ (left, 270), *CORNER @ (right, -9)).__geo_interface__,
        }
        for name, (left, right) in areas.items()
    ]
    crs = {"type": "name", "properties": {"name": "EPSG:26911"}}
    seams = {"type": "FeatureCollection", "crs": crs, "features": features}
    (folder / "seams.geojson").write_text(json.dumps(seams))


def follow_the_guide(folder):
    first, *rest = (shlex.split(line)[1:] for line in shell_lines(GUIDE))
    assert "collar = true" in command(folder, *first).stdout
    file, (settings,) = folder / "geo-assets.toml", blocks(GUIDE, "toml")
    file.write_text(file.read_text().replace('publish = ["tiles/ortho"]\n', settings))
    return [command(folder, *arguments).stdout for arguments in rest]


@pytest.mark.long
def test_the_guide_gives_the_ground_in_the_colours_of_the_newest_flight(tmp_path):
    deliver(tmp_path, made_up)
    _, _, explained, _ = follow_the_guide(tmp_path)
    assert "balanced with" in explained
    assert cog_validate(tmp_path / "ortho.tif", quiet=True)[0]
    with rasterio.open(tmp_path / "sheet.tif") as sheet:
        pixels = sheet.read().transpose(1, 2, 0)
        rows, columns = np.indices(sheet.shape) + 0.5
        places = np.float32(~CORNER @ sheet.transform @ (columns, rows)) - 0.5
    expected = cv2.remap(made_up(2020), *places, cv2.INTER_LINEAR)
    assert (pixels[..., 3] == 255).all()
    errors = pixels[..., :3].astype(int) - expected
    assert abs(errors.mean(axis=0)).max() < 2  # No column is off, so there is no seam.
    assert abs(errors).max() < 20

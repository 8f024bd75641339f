"""A raster tile's bytes may change only with the raster renderer's version.

The same digests must come out on every supported Python, so this file needs no service.
"""

import numpy as np
import pytest
from affine import Affine

from geo_assets.core.keys import Recipe
from tests.support.pictures import render_files
from tests.support.pinned import assert_as_pinned
from tests.support.scenes import write_scene

ONE_BAND = {"bands": [1]}
CASES = {
    "rgb png": {},
    "rgb nearest": {"resampling": "nearest"},
    "rgb cubic": {"resampling": "cubic"},
    "rgb jpeg": {"format": "jpeg"},
    "rgb webp": {"format": "webp"},
    "rgb lossless webp": {"format": "webp", "lossless": True},
    "rgb stretched": {"style": {"stretch": [30, 200], "gamma": 1.4}},
    "rgb on another grid": {"grid": "WorldCRS84Quad", "tile_size": 512, "zoom": [7, 8]},
    "grey": ONE_BAND,
    "ramp": {**ONE_BAND, "style": {"kind": "ramp", "ramp": "magma", "range": [0, 255]}},
    "classes": {**ONE_BAND, "style": {"kind": "classes", "table": {"90": "red"}, "other": "blue"}},
    "hillshade": {**ONE_BAND, "style": {"kind": "hillshade", "exaggeration": 20}},
    "hillshade under a ramp": {
        **ONE_BAND,
        "resampling": "cubic",
        "style": {"kind": "hillshade", "multidirectional": True, "range": [0, 255]},
    },
    "terrain": {**ONE_BAND, "style": "terrain"},
    "terrarium": {**ONE_BAND, "style": {"kind": "terrain", "encoding": "terrarium"}},
    "python": {"style": {"kind": "python", "function": "index:ratio", "range": [-1, 1]}},
}


@pytest.fixture(scope="module")
def scenes(tmp_path_factory):
    """Two overlapping scenes with holes, made by integer arithmetic alone."""
    folder = tmp_path_factory.mktemp("pinned")
    rows, columns, bands = np.indices((150, 150, 3))
    for number, west in enumerate((400_000, 409_030)):
        pixels = 20 + (rows * (bands + 1) + columns * columns // 97 + 60 * number) % 200
        pixels += (rows * 7919 + columns * columns * 104_729) % 13
        pixels[(rows // 20 + columns // 20) % 7 == number] = 0
        corner = Affine(90, 0, west, 0, -90, 5_800_000 - 2000 * number)
        path = folder / f"scenes/{number}.tif"
        write_scene(path, pixels.astype(np.uint8), corner, "EPSG:32633", nodata=0)
    (folder / "index.py").write_text("def ratio(b):\n    return (b[0] - b[1]) / (b[0] + b[1])\n")
    return folder / "scenes"


@pytest.mark.parametrize("case", CASES)
def test_raster_tiles_have_the_bytes_of_the_renderer_version(scenes, case):
    files = render_files(scenes, **{"zoom": [9, 10], **CASES[case]})
    assert_as_pinned("raster", Recipe().renderer, case, files)

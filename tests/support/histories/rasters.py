"""The scenes of a raster layer's history, as GeoTIFF, as NetCDF or through a STAC API."""

import json
from functools import cache
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple
from urllib.parse import parse_qs, urlsplit

import numpy as np
import shapely
from affine import Affine
from pyproj import CRS, Transformer

from tests.support import stac
from tests.support.features import in_degrees
from tests.support.histories.history import write_changed
from tests.support.histories.settings import RASTER
from tests.support.netcdf import write_netcdf
from tests.support.scenes import ORIGIN, ZOOM, placed, texture, tile_at, with_ancestors, write_scene
from tests.support.web import web_server

CORNER = 16 * 256
"""In pixels. Blocks of either size meet here, as do metatiles and tiles."""
MARGIN = 4
"""In pixels; just over the reach of the widest kernel, with a hillshade's halo."""
CRS_OF = {"grid": "EPSG:3857", "utm": "EPSG:32633", "degrees": "EPSG:4326", "180°": "EPSG:32660"}
TO_THE_ANTIMERIDIAN = (2**ZOOM - ORIGIN.x) * 256 - CORNER
NAMES = [f"{letter}_2026010{day}" for letter, day in zip("abcdef", "351624", strict=True)]
OFFSETS = [CORNER + offset for offset in (-400, -256, -130.5, -40, 0, 20.25, 300)]
VARIANTS = ("first", "second")
"""The variables of a NetCDF file, and the assets of an item."""
CUTLINE = in_degrees(shapely.Point(CORNER - 30, CORNER - 20).buffer(330, 5))
HOLE = in_degrees(shapely.box(CORNER - 9, CORNER - 60, CORNER + 30, CORNER - 40))


def _seams(middle):
    """Give the west to some scenes and the east to others. One scene has no polygon."""
    seam = [(CORNER + middle, CORNER - 500), (CORNER + 20, CORNER), (CORNER - 70, CORNER + 600)]
    features = [
        {
            "type": "Feature",
            "properties": {"sheet": sheet},
            "geometry": in_degrees(
                shapely.Polygon([*seam, (far, seam[2][1]), (far, seam[0][1])])
            ).__geo_interface__,
        }
        for sheet, far in (("[ace]_*", CORNER - 350), ("[bd]_*", CORNER + 500))
    ]
    return json.dumps({"type": "FeatureCollection", "features": features})


def _balance(gain):
    names = (f"{name}{suffix}" for name in NAMES[:4] for suffix in (".tif", ".nc", ""))
    entries = (f'[scenes."{name}"]\ngain = {gain if name < "b" else 0.9}\n' for name in names)
    return "offset = 4\n".join(entries)


REFERENCES = {
    "holed.geojson": json.dumps((CUTLINE - HOLE).__geo_interface__),
    "hole.geojson": json.dumps(HOLE.__geo_interface__),
    "seams.geojson": _seams(0),
    "moved.geojson": _seams(-150),
    "balance.toml": _balance(1.1),
    "rebalanced.toml": _balance(1.25),
    "cutline.geojson": json.dumps(CUTLINE.__geo_interface__),
    "colours.txt": "0 black\n120 green\n255 white\n",
    "index.py": "def ratio(bands):\n    return 100 * bands[0] / bands[1]\n",
}


class Sheet(NamedTuple):
    left: float
    top: float
    side: int
    edition: int
    holes: bool
    place: str

    def transform(self):
        """With the corner where the grid has it, and pixels no larger than the grid's."""
        if self.place == "grid":
            return placed(self.left, self.top)
        corner = placed(self.left + TO_THE_ANTIMERIDIAN * (self.place == "180°"), self.top) @ (0, 0)
        x, y = _transformer(3857, CRS_OF[self.place]).transform(*corner)
        across, down = (0.0012, 0.0007) if self.place == "degrees" else (80, 80)
        return Affine(across, 0, x, 0, -down, y)

    def pixels(self, variant="first"):
        pixels = texture(self.edition + 100 * VARIANTS.index(variant), self.side, self.side)
        pixels[(pixels[..., 0] < 110) & self.holes] = 0
        return pixels

    def tiles(self):
        to_grid = _transformer(CRS_OF[self.place], 3857).transform
        steps = np.linspace(0, self.side, 9)
        columns, rows = ~placed() @ to_grid(*self.transform() @ np.meshgrid(steps, steps))

        def reach(pixels):
            return range(int(pixels.min() - MARGIN) // 256, int(pixels.max() + MARGIN) // 256 + 1)

        beyond = product(reach(columns % (256 * 2**ZOOM)), reach(rows))
        return {(tile := tile_at(x, y))._replace(x=tile.x % 2**ZOOM) for x, y in beyond}


class Rasters:
    groups = RASTER

    def __init__(self):
        self._api, self._files = None, {}

    def first_data(self, random):
        """Every source setting selects the first name, so none of them starts out empty."""
        names = [NAMES[0], *random.sample(NAMES[1:], random.randint(1, 2))]
        return {name: _random_sheet(random) for name in names}

    def next_data(self, random, sheets):
        """Add, correct, move, withdraw or rename one sheet."""
        used, any_name = random.choice(sorted(sheets)), random.choice(NAMES)
        others = {name: sheet for name, sheet in sheets.items() if name != used}
        corrected = sheets[used]._replace(edition=sheets[used].edition + 1)
        return random.choice(
            [
                {**sheets, any_name: _random_sheet(random)},
                {**sheets, used: corrected},
                {**sheets, used: _random_sheet(random)},
                others or sheets,
                {**others, any_name: sheets[used]},
            ]
        )

    def deliver(self, site, sheets, settings, cleanup):
        """Write the sheets in the form that the settings ask for, and return the settings."""
        for name, text in REFERENCES.items():
            (site.folder / name).write_text(text)
        files = {}
        for name, sheet in sheets.items():
            # The setting gives a coordinate system only to a file that has none.
            crs = None if sheet.place == "utm" and "crs" in settings else CRS_OF[sheet.place]
            if "variable" in settings:
                files[f"{name}.nc"] = _as_netcdf(sheet)
                files |= {f"{name}.prj": CRS(crs).to_wkt().encode()} if crs else {}
            elif "asset" in settings:
                files |= {f"{name}.{v}.tif": _as_geotiff(sheet, crs, v) for v in VARIANTS}
            else:
                files[f"{name}.tif"] = _as_geotiff(sheet, crs, "first")
        if settings["source"] != "API":
            write_changed(site.scenes, files)
            return settings
        self._api, self._files = self._api or cleanup.enter_context(web_server(self._answer)), files
        return {**settings, "source": f"{self._api.url}/"}

    def reach(self, old, new, settings):
        """The tiles that the change may rebuild, or None where arithmetic does not tell."""
        is_measured = "variable" in settings and "stretch" not in settings.get("style", {})
        if (
            is_measured
            or settings.keys() & {"grid", "crs", "order", "period", "feather"}
            or settings["zoom"][1] != ZOOM
        ):
            return None

        def stack(sheets, tile):
            return [pair for pair in sorted(sheets.items()) if tile in pair[1].tiles()]

        near = set().union(*(sheet.tiles() for sheet in [*old.values(), *new.values()]))
        return with_ancestors({tile for tile in near if stack(old, tile) != stack(new, tile)}, 0)

    def _answer(self, request):
        url = urlsplit(request.path)
        if url.path[1:] in self._files:
            return stac.file_reply(request, self._files[url.path[1:]])
        document = stac.catalog(stac.link("search", "/search"))
        if url.path == "/search":
            letters = parse_qs(url.query).get("collections", ["abcdef"])[0]
            names = sorted({name.partition(".")[0] for name in self._files if name[0] in letters})
            document = {"type": "FeatureCollection", "features": [*map(_item, names)]}
        return 200, {}, json.dumps(document).encode()


def _item(name):
    day = int(name[-1])
    properties = {"datetime": f"2026-01-0{day}T00:00:00Z", "eo:cloud_cover": day * 30 % 70}
    item = stac.item(name, properties=properties)
    return {**item, "assets": {v: {"href": f"/{name}.{v}.tif"} for v in VARIANTS}}


def _random_sheet(random):
    left, top, side = random.choice(OFFSETS), random.choice(OFFSETS), random.choice([60, 256, 330])
    place = random.choice(["grid", *CRS_OF])
    return Sheet(left, top, side, random.randrange(4), random.random() < 0.5, place)


@cache
def _transformer(source, target):
    return Transformer.from_crs(source, target, always_xy=True)


def _as_geotiff(sheet, crs, variant):
    with TemporaryDirectory() as folder:
        path = Path(folder, "a.tif")
        return write_scene(
            path, sheet.pixels(variant), sheet.transform(), crs, nodata=0
        ).read_bytes()


def _as_netcdf(sheet):
    """Sheets with holes have their axes swapped."""
    centres = np.arange(sheet.side) + 0.5
    x, y = sheet.transform() @ (centres, centres)
    order, axes = ("bxy", (2, 1, 0)) if sheet.holes else ("byx", (2, 0, 1))
    variables = {
        name: (name, values, {"standard_name": f"projection_{name}_coordinate"})
        for name, values in (("x", x), ("y", y))
    }
    variables |= {name: (order, sheet.pixels(name).transpose(axes), {}) for name in VARIANTS}
    with TemporaryDirectory() as folder:
        dimensions = {"b": 3, "x": sheet.side, "y": sheet.side}
        return write_netcdf(Path(folder, "a.nc"), dimensions, variables).read_bytes()

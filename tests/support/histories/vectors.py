"""The features of a vector layer's history, in files of several formats or in PostGIS."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
import pyogrio.raw
import shapely
from pyproj import Transformer
from shapely.ops import transform

from tests.support.features import in_degrees, touched
from tests.support.histories.history import write_changed
from tests.support.histories.rasters import CORNER
from tests.support.histories.settings import VECTOR
from tests.support.tables import write_csv, write_parquet, write_table

CODES = [f"0{number}" for number in range(6)]
OFFSETS = [CORNER + offset for offset in (-400, -130.5, -30, -3, 2, 50, 300)]
_OF_EACH_SUBLAYER = ("key", "properties", "where", "exclude", "crs", "acquired")
TO_UTM = Transformer.from_crs(4326, 32633, always_xy=True)


class Town(NamedTuple):
    kind: str
    left: float
    top: float
    side: int
    name: str | None
    file: str

    def shape(self):
        box = shapely.box(self.left, self.top, self.left + self.side, self.top + self.side)
        corners = box.exterior.coords
        kinds = {
            "area": box.centroid.buffer(self.side / 2, 64),  # Simplifying it changes its tiles.
            "ring": box - box.buffer(-self.side / 10),
            "line": shapely.LineString(corners[:3:2]),
            "point": shapely.Point(corners[3]),
            "points": shapely.MultiPoint(corners[:4]),
        }
        return in_degrees(kinds[self.kind])


class Vectors:
    groups = VECTOR

    def first_data(self, random):
        towns = {code: _random_town(random) for code in random.sample(CODES, 4)}
        return towns | {CODES[0]: _random_town(random)._replace(kind="area", side=60, file="east")}

    def next_data(self, random, towns):
        """Add, change or withdraw a few features, or move all of them to another file."""
        if random.random() < 0.2:
            file = random.choice(["east", "east2"])
            return {code: town._replace(file=file) for code, town in towns.items()}
        codes = random.sample(CODES, random.randint(1, 3))
        edits = {code: random.choice([None, _random_town(random)]) for code in codes}
        return {code: town for code, town in (towns | edits).items() if town} or towns

    def deliver(self, site, towns, settings, cleanup):
        """Write the features in the form that the settings ask for, and return the settings."""
        with TemporaryDirectory() as folder:
            for file, kind in {(town.file, town.kind) for town in towns.values()}:
                held = {
                    c: town for c, town in towns.items() if (town.file, town.kind) == (file, kind)
                }
                _write(Path(folder, f"{file}_{kind}_2026010{len(kind)}"), held, settings)
            write_changed(site.scenes, {p.name: p.read_bytes() for p in Path(folder).iterdir()})
        if "wkt" in settings:
            settings.setdefault("crs", "EPSG:4326")
        for part in (parts := [*settings.get("sublayers", {}).values()]):
            part |= {key: settings[key] for key in _OF_EACH_SUBLAYER if key in settings} | part
        settings = {k: v for k, v in settings.items() if not parts or k not in _OF_EACH_SUBLAYER}
        for part in (settings, *parts):
            if part.get("source") == "DATABASE":
                write_table(site.url, "town", _features(towns))
                part["source"] = site.url
        return settings

    def reach(self, old, new, settings):
        """The tiles that the change may rebuild, or None where arithmetic does not tell."""
        if settings.keys() & {"grid", "crs", "xy"}:
            return None
        sees_files = "exclude" in settings or settings["source"] != "scenes"
        before, after = (
            {(code, town if sees_files else town._replace(file="")) for code, town in towns.items()}
            for towns in (old, new)
        )
        return set().union(*(touched(town.shape(), range(11)) for _, town in before ^ after))


def _random_town(random):
    return Town(
        random.choice(["area", "ring", "line", "point", "points"]),
        random.choice(OFFSETS),
        random.choice(OFFSETS),
        random.choice([1, 60, 900]),
        random.choice(["a", "é", None]),
        random.choice(["east", "west"]),
    )


def _features(towns):
    return [(town.shape(), {"code": code, "name": town.name}) for code, town in towns.items()]


def _write(stem, towns, settings):
    if "geometry" in settings:
        write_parquet(stem.with_suffix(".parquet"), _features(towns), settings["geometry"])
    elif settings.keys() & {"xy", "wkt"}:
        features = _features(towns)
        if "crs" in settings:
            features = [(transform(TO_UTM.transform, shape), named) for shape, named in features]
        for shape, named in features if "xy" in settings else ():
            named |= {"lon": shape.centroid.x, "lat": shape.centroid.y}
        write_csv(stem.with_suffix(".csv"), features, delimiter=";")
    else:
        _write_with_gdal(stem, towns, settings)


def _write_with_gdal(stem, towns, settings):
    shapes, crs = np.array([town.shape() for town in towns.values()]), "EPSG:4326"
    if "crs" in settings:  # It gives a coordinate system only to a file that has none.
        shapes, crs = shapely.transform(shapes, TO_UTM.transform, interleaved=False), None
    suffix, layers = ".geojson" if crs else ".fgb", [None]
    if "encoding" in settings:
        suffix = ".shp"
    if "source_layer" in settings:
        suffix, layers = ".gpkg", ["first", "second"]
    for layer in layers:
        names = [layer or town.name for town in towns.values()]
        columns = [np.array(values, object) for values in (list(towns), names)]
        options = {"layer": layer, "crs": crs, "geometry_type": shapes[0].geom_type}
        path = stem.with_suffix(suffix)
        pyogrio.raw.write(path, shapely.to_wkb(shapes), columns, ["code", "name"], **options)

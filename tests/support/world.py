"""A site whose source moves among a few known states, and what must hold whatever happens to it."""

import hashlib
import os
import shutil

import geo_assets
from geo_assets.core.files import replacing
from geo_assets.core.grid import Tile
from tests.support.features import square, write_geojson
from tests.support.scenes import placed, texture, write_scene
from tests.support.site import LAYER
from tests.support.tables import write_csv, write_parquet

# Each scene's seed, left and top. They lie in two blocks, and "wide" in both.
STATES = {
    "A": {"wide": (1, 3800, 20), "west": (2, 3500, 100), "east": (3, 4400, 300)},
    "B": {"wide": (4, 3800, 20), "west": (2, 3500, 100), "east": (3, 4400, 300)},
    "C": {"wide": (1, 3800, 20), "east": (5, 4900, 600)},
}


def digest(data):
    return hashlib.sha256(data).digest()


class World:
    extension, styles = "png", ({"resampling": "bilinear"}, {"resampling": "nearest"})

    def __init__(self, site, server, clean):
        """`clean` remembers clean builds, by state and style."""
        self.site, self._server, self._clean = site, server, clean
        self.state, self.style, self._deliveries = None, 0, {}

    def deliver(self, state):
        """With a publisher's time that is later than any before."""
        moment = 1_000_000_000 + len(self._deliveries)
        self._deliveries[moment] = state
        self._write(state, moment)
        self.state = state

    def _write(self, state, moment):
        for name, (seed, left, top) in STATES[state].items():
            with replacing(self.site.scenes / f"{name}.tif") as draft:
                write_scene(draft, texture(seed, 600, 300), placed(left + 0.3, top))
                os.utime(draft, (moment, moment))
        for name in STATES.get(self.state, {}).keys() - STATES[state]:
            (self.site.scenes / f"{name}.tif").unlink()

    def restyle(self):
        self.style = 1 - self.style
        self.site.configure(**self.styles[self.style])

    def start_again(self):
        self.site.sql("DROP SCHEMA geo_assets CASCADE")
        self.site.sql("SELECT 1")  # Which makes the tables again.
        for folder in (self.site.store.root, self.site.target):
            shutil.rmtree(folder, ignore_errors=True)

    def check_promises(self):
        """Those that hold at any moment, even with the work half done."""
        self.clean()
        site, root = self.site, self.site.store.root
        versions = site.sql("SELECT * FROM tile_version ORDER BY revision, built_at")
        ever = {(f"{row.z}/{row.x}/{row.y}.{self.extension}", row.sha256) for row in versions}
        for name, data in site.published().items():
            assert not name.endswith(self.extension) or (name, digest(data)) in ever, (
                f"{name} is not whole"
            )

        for row in site.sql("SELECT sha256 FROM dataset UNION SELECT sha256 FROM feature_manifest"):
            assert (root / f"manifests/{LAYER}/{row.sha256.hex()}.json").exists(), (
                "a manifest lacks"
            )
        assert {one.subject for one in site.verify(deep=True).findings} <= {"file", "scene"}

        newest = {}
        for row in sorted(versions, key=lambda row: row.built_at):
            last = newest.get(tile := Tile(row.z, row.x, row.y))
            assert not last or (last.revision < row.revision), f"{tile} got past the fence"
            newest[tile] = row
        self._check_watermark(versions)

    def check_clean(self):
        """After a build that finished."""
        self.check_promises()
        site = self.site
        assert site.published() == self.clean()
        held = {
            f"{tile}.{self.extension}": row.sha256
            for tile, row in site.ledger().items()
            if row.sha256
        }
        assert held == _digests(self.clean())
        assert site.status().watermark.timestamp() == max(self._deliveries)
        assert site.verify().intact
        assert geo_assets.audit(site.project).intact

    def clean(self):
        if (key := (self.state, self.style, type(self))) not in self._clean:
            self._clean[key] = self.site.clean_build(self._server)
        return self._clean[key]

    def _check_watermark(self, versions):
        """The newest release has the whole of the delivery that the watermark names."""
        ((release,),) = self.site.sql("SELECT coalesce(max(number), 0) FROM release")
        tiles = {
            f"{r.z}/{r.x}/{r.y}.{self.extension}": r.sha256
            for r in versions
            if r.revision <= release
        }
        built = {name: sha256 for name, sha256 in tiles.items() if sha256}
        for (mark,) in self.site.sql("SELECT watermark FROM source_watermark"):
            state = self._deliveries[mark.timestamp()]
            whole = [_digests(files) for key, files in self._clean.items() if key[0] == state]
            assert built in whole, "the watermark leads the ledger"


class VectorWorld(World):
    """Each scene of the states is a feature of one file."""

    extension, styles = "mvt", ({"properties": ["seed"]}, {"properties": []})

    def _write(self, state, moment):
        self.site.configure(key="code", **self.styles[self.style])
        with replacing(self.site.scenes / "towns.geojson") as draft:
            os.utime(write_geojson(draft, _features(state)), (moment, moment))


class TilesetWorld(VectorWorld):
    """The features are in two sublayers, one from GeoParquet and one from CSV."""

    def _write(self, state, moment):
        sublayers = {
            "areas": {"exclude": ["*.csv"], "key": "code"},
            "copies": {"exclude": ["*.parquet"], "wkt": "wkt", "crs": "EPSG:4326", "zoom": [7, 9]},
        }
        self.site.configure(sublayers=sublayers)
        for write, name in ((write_parquet, "towns.parquet"), (write_csv, "towns.csv")):
            os.utime(write(self.site.scenes / name, _features(state)), (moment, moment))


def _features(state):
    return [
        (square(left, top, 600), {"code": name, "seed": seed})
        for name, (seed, left, top) in STATES[state].items()
    ]


def _digests(published):
    return {name: digest(data) for name, data in published.items() if data}

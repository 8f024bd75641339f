"""A vector tile's bytes may change only with the vector renderer's version."""

import shapely

from tests.support.features import write_geojson
from tests.support.pinned import assert_as_pinned

ZIGZAG = [(13.3 + step / 1000, 52.3 + (step * step % 17) / 20_000) for step in range(200)]
FEATURES = [
    (shapely.box(13.3, 52.2, 13.5, 52.3) - shapely.box(13.35, 52.22, 13.4, 52.25), {"n": 1.5}),
    (shapely.LineString(ZIGZAG), {"name": "Große Straße", "n": 2}),
    (shapely.MultiPoint([(13.31, 52.31), (13.45, 52.21)]), {"open": True}),
    (shapely.box(13.4, 52.32, 13.4002, 52.3202), {"name": "speck"}),
]


def test_vector_tiles_have_the_bytes_of_the_renderer_version(site):
    write_geojson(site.scenes / "a.geojson", FEATURES)
    site.configure(format="mvt", zoom=[8, 10])
    site.build()
    version = site.project.layers["map"].resolve().recipe.renderer
    assert_as_pinned("vector", version, "mvt", site.files())

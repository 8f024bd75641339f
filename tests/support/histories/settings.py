"""What a history may do with each setting of a layer.

Every setting is either varied here or listed as having no effect on the bytes of a tile, and a
test holds that. Settings that only make sense together form a group, which changes as one.
"""

from tests.support.site import LOWEST

NO_EFFECT_ON_BYTES = {
    # These say when things happen.
    *("max_age", "keep_releases", "nightly_gc", "poll", "settle", "schedule", "reconcile"),
    *("publish", "url", "cache_control", "attribution"),  # They say where tiles go, and with what.
    *("approval", "on_publish", "on_publish_timeout"),  # They say what happens at a release.
    *("s3", "sign"),  # They say how the same files are reached.
}

_SHARED = {
    "version": [{}, {"version": "2"}],
    "zoom": [{"zoom": [LOWEST, 10]}, {"zoom": [LOWEST + 1, 9]}, {"zoom": [LOWEST + 3, 10]}],
    "blocks": [{"block_zoom": 6}, {"block_zoom": 3}, {"block_zoom": 7}],
    "grid": [{}, {"grid": "WorldMercatorWGS84Quad"}, {"grid": "WorldCRS84Quad"}],
    "crs": [{}, {"crs": "EPSG:32633"}, {"crs": "EPSG:23033"}],
    "order": [{}, {"order": "finest"}, {"order": "newest", "acquired": "%Y%m%d"}],
}

_RAMP = {"range": [0, 255]}
_CLASSES = {"kind": "classes", "other": "#00f"}
_FUNCTION = {"kind": "python", "function": "index:ratio"}
RASTER = {
    **_SHARED,
    "style": [
        {},
        {"resampling": "nearest", "bands": [3, 2, 1]},
        {"style": {"kind": "rgb", "stretch": [30, 200], "gamma": 1.5, "bands": [2]}},
        {"style": {"kind": "ramp", "ramp": "magma", **_RAMP}, "bands": [1], "resampling": "cubic"},
        {"style": {"kind": "ramp", "stops": [[50, "red"], [200, "blue"]], "bands": [2]}},
        {"style": {"kind": "ramp", "file": "colours.txt"}, "bands": [1], "scale": 2, "offset": -9},
        {"style": {**_CLASSES, "table": {"120": "#f00", "121": "#0f0"}}, "bands": [3]},
        {"style": {**_CLASSES, "file": "colours.txt", "bands": [1]}},
        {"style": {"kind": "hillshade", "azimuth": 90, "altitude": 30, "bands": [2]}},
        {"style": {"kind": "hillshade", "ramp": "grey", "exaggeration": 9, **_RAMP}, "bands": [2]},
        {"style": {"kind": "hillshade", "stops": [[0, "red"], [255, "blue"]]}, "bands": [1]},
        {
            "style": {"kind": "hillshade", "multidirectional": True, "file": "colours.txt"},
            "bands": [3],
            "resampling": "cubic",
        },
        {"style": {"kind": "terrain"}, "bands": [2]},
        {"style": {"kind": "terrain", "encoding": "terrarium", "bands": [1]}, "scale": 0.5},
        {"style": {**_FUNCTION, "ramp": "turbo", "range": [0, 200], "bands": [2, 1]}},
        {"style": {**_FUNCTION, "stops": [[0, "red"], [200, "blue"]]}},
        {"style": {**_FUNCTION, "file": "colours.txt"}},
        {"style": {"kind": "ramp", "ramp": "grey", **_RAMP}, "expression": "90 * b1 / (b2 - 99)"},
    ],
    "mask": [
        {},
        {"mask": {"band": 1, "drop": [*range(100, 130)], "grow": 2}},
        {"mask": {"band": 2, "keep": [*range(80, 200)]}},
        {"mask": {"band": 3, "bits": [7]}},
    ],
    "composite": [{}, *({"composite": rule} for rule in ("median", "mean", "max", "min"))],
    "period": [{}, *({"period": unit, "acquired": "%Y%m%d"} for unit in ("day", "week", "year"))],
    "format": [
        {},
        {"format": "webp", "lossless": True},
        {"format": "webp", "quality": 50},
        {"format": "jpeg", "quality": 60},
        {"format": "jpeg", "background": "#123456"},
    ],
    "tile_size": [{}, {"tile_size": 512}],
    "nodata": [{}, {"nodata": "none"}, {"nodata": 120}],
    "cutline": [
        {},
        *({"cutline": name} for name in ("cutline.geojson", "holed.geojson")),
        *(
            {"cutline": {"file": name, "match": "sheet"}}
            for name in ("seams.geojson", "moved.geojson")
        ),
    ],
    "collar": [{}, {"collar": True}, {"collar": {"values": ["black"], "tolerance": 70}}],
    "feather": [{}, {"feather": 900}, {"feather": 9000}],
    "balance": [{}, {"balance": "balance.toml"}, {"balance": "rebalanced.toml"}],
    "redact": [
        {},
        {"redact": {"file": "hole.geojson", "size": 900}},
        {"redact": {"file": "holed.geojson", "mode": "fill", "colour": "#f0f", "value": 9}},
    ],
    "exclude": [{}, {"exclude": ["b_*"]}],
    "source": [
        {"source": "scenes"},
        {"source": "scenes/[a-e]_*"},
        {"source": "scenes", "variable": "first"},
        {"source": "scenes", "variable": "second"},
        {"source": "API", "asset": "first"},
        {"source": "API", "asset": "second", "search": {"collections": ["abc"]}},
        {"source": "API", "asset": "first", "order": "clearest"},
    ],
}

VECTOR = {
    **_SHARED,
    "format": [{"format": "mvt"}],
    "key": [{}, {"key": "code"}],
    "properties": [{}, *({"properties": p} for p in ([], ["name"], {"8": ["name"]}))],
    "where": [{}, {"where": "code <> '01'"}, {"where": {"0": "name = 'a'", "8": "true"}}],
    "gzip": [{}, {"gzip": True}],
    "exclude": [{}, {"exclude": ["west*"]}],
    "source": [
        {"source": "scenes"},
        {"source": "scenes/east*"},
        {"source": "scenes", "encoding": "UTF-8"},
        {"source": "scenes", "encoding": "CP1252"},
        {"source": "scenes", "source_layer": "first"},
        {"source": "scenes", "source_layer": "second"},
        {"source": "scenes", "wkt": "wkt", "decimal": ","},
        {"source": "scenes", "xy": ["lon", "lat"]},
        {"source": "scenes", "geometry": "outline"},
        {"source": "DATABASE", "table": "town"},
        {"source": "DATABASE", "sql": "SELECT * FROM town WHERE code <> '02'"},
        {"source": "scenes", "sublayers": {"all": {}, "near": {"zoom": [8, 9]}}},
        {
            "source": "scenes",
            "sublayers": {"near": {}, "live": {"source": "DATABASE", "table": "town"}},
        },
    ],
}

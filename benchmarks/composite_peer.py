"""The masked median as odc-stac and xarray make it. It runs in an environment of its own."""

import sys

import numpy as np
import odc.stac
import pystac
import rasterio
from scipy.ndimage import maximum_filter

catalog, output, low, high = sys.argv[1], sys.argv[2], *map(float, sys.argv[3:])
items = list(pystac.Catalog.from_file(catalog).get_items(recursive=True))
for item in items:
    item.make_asset_hrefs_absolute()
colours = ["red", "green", "blue"]
cube = odc.stac.load(items, [*colours, "scl"], resolution=10, chunks={"x": 1024, "y": 1024})

# Four pixels of 10 m are the two pixels of 20 m by which geo-assets grows the mask.
flagged = cube.scl.isin([3, 8, 9, 10])
cloud = flagged.copy(data=flagged.data.map_overlap(maximum_filter, depth=(0, 4, 4), size=(1, 9, 9)))
bands = cube[colours].to_array()
median = bands.astype("float32").where(~cloud & (bands != 0)).chunk(time=-1).median("time")
picture = (1 + (median - low) * 254 / (high - low)).clip(1, 255).fillna(0).astype("uint8")

pixels, grid = np.asarray(picture), cube.odc.geobox
profile = {"crs": str(grid.crs), "transform": grid.transform, "nodata": 0, "tiled": True}
with rasterio.open(
    output, "w", "GTiff", grid.width, grid.height, 3, dtype="uint8", **profile
) as file:
    file.write(pixels)

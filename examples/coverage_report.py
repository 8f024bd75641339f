"""An asset of your own downstream of a layer's tiles.

In a project with a layer called `landscape`, such as the demo's:

    dagster dev -f coverage_report.py
"""

import dagster as dg

import geo_assets


@dg.asset(ins={"tiles": dg.AssetIn(["landscape", "tiles"])})
def coverage_report(tiles: geo_assets.TileSet) -> dg.MaterializeResult[None]:
    """Counts the tiles that the scenes do not fill, and those that are mostly white."""
    partial = white = 0
    for tile in tiles:
        partial += tile.valid_percent < 100
        white += bool(tile.rgba().mean() > 240)
    return dg.MaterializeResult(metadata={"partial": partial, "white": white})


defs = dg.Definitions.merge(
    geo_assets.project_definitions(geo_assets.load_project()),
    dg.Definitions(assets=[coverage_report]),
)

"""Layers in Definitions of your own: no project file, and your own database and S3 resource.

export MAPS_DATABASE=postgresql://… MAPS_BUCKET=my-bucket DAGSTER_DISABLE_TELEMETRY=1
dagster dev -f own_definitions.py
"""

import json
import os

import dagster as dg
from dagster_aws.s3 import S3Resource

import geo_assets

BUCKET = os.environ["MAPS_BUCKET"]
s3 = S3Resource(endpoint_url=os.environ.get("AWS_ENDPOINT_URL"))

project = geo_assets.define_project(
    {"ortho": {"source": f"s3://{BUCKET}/scenes", "zoom": [8, 10], "max_age": "7d"}},
    database=dg.EnvVar("MAPS_DATABASE"),
    store=f"s3://{BUCKET}/store",
    s3=s3,
)


@dg.asset(ins={"tiles": dg.AssetIn(["ortho", "tiles"])})
def coverage_report(tiles: geo_assets.TileSet, s3: S3Resource) -> None:
    """Lists the tiles that the scenes do not fill, and those that are mostly white."""
    report: dict[str, list[str]] = {"partial": [], "white": []}
    for tile in tiles:
        if tile.valid_percent < 100:
            report["partial"].append(str(tile.tile))
        if tile.rgba().mean() > 240:
            report["white"].append(str(tile.tile))
    s3.get_client().put_object(Bucket=BUCKET, Key="coverage.json", Body=json.dumps(report))


defs = dg.Definitions.merge(
    geo_assets.project_definitions(project),
    dg.Definitions(assets=[coverage_report], resources={"s3": s3}),
)

"""List each type of source: a folder, one file, a bucket, a STAC catalog or a Dagster asset.

`protocol.py` defines what an origin does, and `table.py` chooses the origin for a layer.
"""

"""The functions behind the commands and the Python API.

`status`, and a `build` with nothing to do, run without importing Dagster or GDAL.
"""

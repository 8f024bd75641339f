"""What the commands and the Python API do. Dagster and GDAL are imported only if there is work."""

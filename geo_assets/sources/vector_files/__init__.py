"""Read vector file formats completely and exactly, for both vector layers and cutlines."""

VECTOR_MEDIA_TYPES = {
    "GeoJSON": "application/geo+json",
    "GPKG": "application/geopackage+sqlite3",
    "ESRI Shapefile": "application/x-shapefile",
    "FlatGeobuf": "application/vnd.flatgeobuf",
}
"""The media type of each supported format, by the name of its GDAL driver."""

"""Read vector file formats completely and exactly, for both vector layers and cutlines."""

VECTOR_MEDIA_TYPES = {
    "GeoJSON": "application/geo+json",
    "GPKG": "application/geopackage+sqlite3",
    "ESRI Shapefile": "application/x-shapefile",
    "FlatGeobuf": "application/vnd.flatgeobuf",
    "OpenFileGDB": "application/x-filegdb",
    "GML": "application/gml+xml",
    "KML": "application/vnd.google-earth.kml+xml",
    "LIBKML": "application/vnd.google-earth.kml+xml",
}
"""The media type of each supported format, by the name of its GDAL driver."""

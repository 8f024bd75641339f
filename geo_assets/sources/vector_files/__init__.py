"""Reading vector files as features, each with its key and its digest."""

VECTOR_MEDIA_TYPES = {
    "GeoJSON": "application/geo+json",
    "GPKG": "application/geopackage+sqlite3",
    "ESRI Shapefile": "application/x-shapefile",
    "FlatGeobuf": "application/vnd.flatgeobuf",
}

"""The read-only HTTP server, which offers tiles, TileJSON, WMTS, and a web map with its API."""

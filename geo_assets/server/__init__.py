"""The read-only server: tiles, TileJSON, WMTS, and the map with what it asks."""

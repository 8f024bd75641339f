"""Opening, inspecting and reading raster files."""

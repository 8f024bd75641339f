"""A private PostGIS server that is installed on first use and runs only while it is needed."""

"""Write a release as a single file, such as a PMTiles or an MBTiles archive."""

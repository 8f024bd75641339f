"""`python -m geo_assets` is the `geo-assets` command."""

from geo_assets.cli.main import main

main()

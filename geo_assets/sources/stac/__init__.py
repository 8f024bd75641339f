"""List the items of a STAC catalog or API as scenes. The entry point is `items.list_items`."""

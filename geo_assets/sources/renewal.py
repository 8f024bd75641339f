"""Get fresh signed links for scenes that are still being read."""

from dataclasses import replace

from geo_assets.core.locations import shown
from geo_assets.project import Layer
from geo_assets.sources.files import SceneFiles
from geo_assets.sources.listing import is_stac, list_scenes


def with_fresh_links(layer: Layer, listing: list[SceneFiles]) -> list[SceneFiles] | None:
    """Return the same scenes from a new listing, or None unless only their links have changed."""
    is_signed = any(f.location != shown(f.location) for files in listing for f in files.all)
    if not (is_signed and is_stac(layer)):
        return None
    now = {files.name: files for files in list_scenes(layer)}
    renewed = []
    for old in listing:
        new = now.get(old.name)
        if new is None or (new.label, new.signature) != (old.label, old.signature):
            return None
        renewed.append(replace(old, rasters=new.rasters, members=new.members))
    return None if renewed == listing else renewed

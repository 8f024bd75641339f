"""Get fresh signed links for STAC scenes whose links expire while they are being read."""

from dataclasses import replace

from geo_assets.project import Layer
from geo_assets.sources.files import SceneFiles
from geo_assets.sources.listing import list_scenes


def with_fresh_links(layer: Layer, listing: list[SceneFiles]) -> list[SceneFiles] | None:
    """List the source again, and return the same scenes with their new links.

    Returns None if that cannot help: no link is signed, the links are the same as before, or a
    scene itself has changed or gone.
    """
    if not any(files.has_renewable_links for files in listing):
        return None
    current = {files.name: files for files in list_scenes(layer)}
    renewed = []
    for old in listing:
        new = current.get(old.name)
        if new is None or (new.label, new.signature) != (old.label, old.signature):
            return None
        renewed.append(replace(old, rasters=new.rasters, members=new.members))
    return None if renewed == listing else renewed

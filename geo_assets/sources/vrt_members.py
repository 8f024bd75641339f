"""Attach to each VRT in a listing the files that it refers to, so that they form one scene."""

import os
from contextlib import suppress
from dataclasses import replace

from geo_assets.core.locations import S3Access, is_remote, shown
from geo_assets.sources.access import read_whole
from geo_assets.sources.files import SceneFiles
from geo_assets.sources.origins.file import list_file
from geo_assets.sources.origins.folder import LocalScenes
from geo_assets.sources.scene_errors import UnusableScene
from geo_assets.sources.vrt import is_vrt, members_named
from geo_assets.storage.remote.failures import Missing


def with_members(listing: list[SceneFiles], access: S3Access) -> list[SceneFiles]:
    """Return the listing with each VRT's members attached to it, and no longer listed as scenes.

    A VRT that is invalid or lacks a member keeps the members that could be found. Inspecting it
    later reports the problem.
    """
    listed, local = {shown(scene.rasters[0].location): scene for scene in listing}, LocalScenes()

    def gather(scene: SceneFiles, found: dict[str, SceneFiles]) -> dict[str, SceneFiles]:
        """Add the scene's members to `found` by their locations, following nested VRTs."""
        for file in (file for file in scene.rasters if is_vrt(file.location)):
            with suppress(UnusableScene):
                for location in members_named(file.location, read_whole(scene, file, access)):
                    if location not in found:
                        with suppress(FileNotFoundError, NotADirectoryError, Missing):
                            member = listed.get(location) or list_file(location, access, local)
                            found[location] = member
                            gather(member, found)
        return found

    scenes, member_locations = [], set[str]()
    for scene in listing:
        members = gather(scene, {})
        # VRTs that include each other must stay in the listing, so that inspection refuses them.
        if shown(scene.rasters[0].location) not in members:
            member_locations.update(map(_canonical, members))
        parts = [scene, *members.values()]
        scenes.append(
            replace(
                scene,
                members=tuple(file for member in members.values() for file in member.all),
                modified_at=max(part.modified_at for part in parts),
                written_at=max(part.written_at for part in parts),
            )
        )
    return [
        scene for scene in scenes if _canonical(scene.rasters[0].location) not in member_locations
    ]


def _canonical(location: str) -> str:
    """Return a location without symbolic links or a signature, so that it can be compared."""
    return shown(location) if is_remote(location) else os.path.realpath(location)

"""Giving each VRT in a listing its members, which are then no scenes of their own."""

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
    """A VRT that is unsound keeps what could be found; inspection says what is wrong with it."""
    listed, local = {shown(one.rasters[0].location): one for one in listing}, LocalScenes()

    def gather(scene: SceneFiles, found: dict[str, SceneFiles]) -> dict[str, SceneFiles]:
        for file in (file for file in scene.rasters if is_vrt(file.location)):
            with suppress(UnusableScene):
                for location in members_named(file.location, read_whole(scene, file, access)):
                    if location not in found:
                        with suppress(FileNotFoundError, NotADirectoryError, Missing):
                            member = listed.get(location) or list_file(location, access, local)
                            found[location] = member
                            gather(member, found)
        return found

    scenes, taken = [], set[str]()
    for scene in listing:
        members = gather(scene, {})
        if shown(scene.rasters[0].location) not in members:  # Those in a loop stay, to be refused.
            taken.update(map(_real, members))
        parts = [scene, *members.values()]
        scenes.append(
            replace(
                scene,
                members=tuple(file for member in members.values() for file in member.all),
                modified_at=max(part.modified_at for part in parts),
                written_at=max(part.written_at for part in parts),
            )
        )
    return [scene for scene in scenes if _real(scene.rasters[0].location) not in taken]


def _real(location: str) -> str:
    return shown(location) if is_remote(location) else os.path.realpath(location)

"""One file, wherever it is, as a scene."""

from pathlib import Path

from geo_assets.core.locations import S3Access, is_remote, shown
from geo_assets.sources.files import SceneFiles
from geo_assets.sources.origins.bucket import remote_scene
from geo_assets.sources.origins.folder import LocalScenes
from geo_assets.storage.remote.objects import describe


def list_file(location: str, access: S3Access, local: LocalScenes | None = None) -> SceneFiles:
    """A local one comes with its sidecars. Raises OSError or RemoteError."""
    name = shown(location).rpartition("/")[2]
    if is_remote(location):
        return remote_scene(name, describe(location, access), [])
    return (local or LocalScenes()).scene(name, str(Path(location)))

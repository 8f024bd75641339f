"""List a single file as a scene, whether it is on a disk, in a bucket or on a web server."""

from collections.abc import Iterable
from pathlib import Path

from geo_assets.core.locations import S3Access, is_remote, is_web, shown
from geo_assets.project import Layer
from geo_assets.sources.file_names import refuse_unsupported_format
from geo_assets.sources.files import Product, SceneFiles
from geo_assets.sources.origins.bucket import remote_scene
from geo_assets.sources.origins.folder import LocalScenes
from geo_assets.sources.origins.protocol import Origin


class FileOrigin(Origin):
    """One local file, or one file on a web server."""

    selects_by_file_name = True

    def accepts(self, layer: Layer) -> bool:
        return is_web(layer.source) or Path(layer.source).is_file()

    def list(self, layer: Layer, products: Iterable[Product]) -> list[SceneFiles]:
        refuse_unsupported_format(shown(layer.source))
        return [list_file(layer.source, layer.s3)]


def list_file(location: str, access: S3Access, local: LocalScenes | None = None) -> SceneFiles:
    """Return the scene that one file makes. Sidecars are found only for a local file.

    Args:
        location: A path, an `s3://` URI or a URL.
        access: The settings for reading from S3.
        local: Pass the same object for many files, so that each folder is listed only once.

    Raises:
        OSError, RemoteError: If the file is missing or cannot be reached.
    """
    name = shown(location).rpartition("/")[2]
    if not is_remote(location):
        return (local or LocalScenes()).scene(name, str(Path(location).absolute()))
    from geo_assets.storage.remote.objects import describe  # It is slow to import.

    return remote_scene(name, describe(location, access), [])

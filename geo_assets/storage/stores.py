"""Open the store that a project file names, or the backend for any folder or bucket."""

import os
from pathlib import Path

from geo_assets.core.locations import S3Access, is_s3
from geo_assets.project import Project
from geo_assets.storage.backends import Backend
from geo_assets.storage.backends.folder import FolderBackend
from geo_assets.storage.folder_store import FolderStore
from geo_assets.storage.store import Store


def store_of(project: Project) -> Store:
    """Return the project's store. Nothing is created, and no request is made."""
    if not is_s3(project.store):
        root, state_folder = Path(project.store), project.state_folder
        # A state folder that is a broken link may point to a disk that is not mounted.
        is_default = state_folder.exists() or not state_folder.is_symlink()
        is_default &= root == Path(os.path.realpath(state_folder), "store")
        return FolderStore(root, is_default=is_default)
    from geo_assets.storage.bucket_store import BucketStore  # botocore is slow to import.

    return BucketStore(project.store, project.s3)


def backend_at(location: str, access: S3Access) -> Backend:
    """Return the backend for a folder or an `s3://` URL. No request is made."""
    if not is_s3(location):
        return FolderBackend(Path(location))
    from geo_assets.storage.backends.bucket import BucketBackend  # botocore is slow to import.

    return BucketBackend(location, access)

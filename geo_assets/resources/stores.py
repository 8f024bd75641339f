"""Choosing the store that a project names."""

from pathlib import Path

from geo_assets.locations import is_s3
from geo_assets.project import Project
from geo_assets.resources.folder_store import FolderStore
from geo_assets.store import Store


def store_of(project: Project) -> Store:
    if not is_s3(project.store):
        return FolderStore(Path(project.store))
    from geo_assets.resources.bucket_store import BucketStore  # boto3 is slow to import.

    return BucketStore(project.store, project.s3)

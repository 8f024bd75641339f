"""Turn the locations that a project file names into absolute paths or canonical URLs."""

import os
import re
from pathlib import Path

from geo_assets.core.locations import is_database, is_remote, is_s3
from geo_assets.project.setting_values import ASSET


def resolve(folder: Path, location: str) -> str:
    """Return the canonical form of a location, so that two spellings of it compare equal.

    A relative path starts from `folder`, and symbolic links in a path are resolved.
    """
    if is_remote(location) or is_database(location) or location.startswith(ASSET):
        # Extra slashes after the bucket's name are ignored, as existing project files expect.
        return (
            re.sub(r"^(s3://[^/]+)/+", r"\1/", location).rstrip("/")
            if is_s3(location)
            else location
        )
    return os.path.realpath(local(folder, location))


def local(folder: Path, location: str) -> Path:
    """Return the absolute path of a local location. Expand `~/`, but keep symbolic links."""
    path = Path.home() / location[2:] if location.startswith("~/") else folder / location
    return Path(os.path.normpath(path))

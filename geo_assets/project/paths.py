"""What a location in a project file stands for."""

import os
import re
from pathlib import Path

from geo_assets.core.locations import is_remote, is_s3
from geo_assets.project.settings import ASSET


def resolve(folder: Path, location: str) -> str:
    """One spelling for each place."""
    if is_remote(location) or location.startswith(ASSET):
        # Extra slashes after the bucket's name have always been ignored in a project file.
        return (
            re.sub(r"^(s3://[^/]+)/+", r"\1/", location).rstrip("/")
            if is_s3(location)
            else location
        )
    return os.path.realpath(local(folder, location))


def local(folder: Path, location: str) -> Path:
    """An absolute path that still passes through any links."""
    path = Path.home() / location[2:] if location.startswith("~/") else folder / location
    return Path(os.path.normpath(path))

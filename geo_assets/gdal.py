"""Keeping rasterio from signing in to AWS, which GDAL never needs: it reads through our opener.

With keys in the environment, each of rasterio's environments would make a boto3 session. One takes
longer than a tile does, and its warper makes four environments at every call.
"""

import sys
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rasterio import Env


def gdal_settings(**options: object) -> "Env":
    from rasterio import Env
    from rasterio.session import DummySession

    return Env(session=DummySession(), **options)


def forgo_sessions() -> None:
    """For all of rasterio, so only in a process that runs no asset of a user's."""
    modules: dict[str, Any] = sys.modules
    modules.setdefault("boto3", None)  # Which spares a worker the import.
    from rasterio import session

    if modules["boto3"] is None:
        del modules["boto3"]
    session.boto3 = None  # As when it is not installed.

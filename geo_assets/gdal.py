"""Keeping rasterio from signing in to AWS, which GDAL never needs: it reads through our opener.

With keys in the environment, each of rasterio's environments would make a boto3 session. One takes
longer than a tile does, and its warper makes four environments at every call.
"""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rasterio import Env


def gdal_settings(**options: object) -> "Env":
    from rasterio import Env
    from rasterio.session import DummySession

    return Env(session=DummySession(), **options)


def forgo_sessions() -> None:
    """For all of rasterio, so only in a process that runs no asset of a user's."""
    from rasterio import session

    session.boto3 = None  # As when it is not installed.

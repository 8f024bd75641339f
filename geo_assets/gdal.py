"""Keeping rasterio from signing in to AWS, which GDAL never needs: it reads through our opener.

With keys in the environment, each of rasterio's environments would make a boto3 session. One takes
longer than a tile does, and its warper makes four environments at every call.
"""

import sys
from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rasterio import Env


def gdal_settings(**options: object) -> "Env":
    from rasterio import Env
    from rasterio.session import DummySession

    return Env(session=DummySession(), **options)


def import_without_boto3() -> None:
    """Only for a process of our own, before it has imported either."""
    sys.modules["boto3"] = None  # type: ignore[assignment]
    try:
        import_module("rasterio")
    finally:
        del sys.modules["boto3"]

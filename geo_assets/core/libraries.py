"""The versions of the libraries that read and render tiles."""

import platform
from functools import cache
from importlib.metadata import PackageNotFoundError, version

_DISTRIBUTIONS = (
    *("geo-assets", "imagecodecs", "numpy", "opencv-python-headless"),
    *("pyogrio", "pyproj", "rasterio", "shapely"),
)


@cache
def library_versions() -> dict[str, str]:
    """Return the version of Python and of each distribution, without importing any of them."""
    return {"python": platform.python_version()} | {name: _version(name) for name in _DISTRIBUTIONS}


def _version(distribution: str) -> str:
    try:
        return version(distribution)
    except PackageNotFoundError:  # conda-forge installs OpenCV under another name.
        return "unknown"

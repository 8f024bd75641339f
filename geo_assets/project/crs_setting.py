"""Check a layer's `crs` setting, and a command's `--crs`.

The check needs PROJ, which is slow to import. It therefore runs when the scenes are read, and not
when the project file is loaded.
"""

from pyproj.exceptions import ProjError

from geo_assets.core.errors import ProjectError
from geo_assets.core.geometry.lonlat import is_on_earth
from geo_assets.project.model import Layer

_REMEDY = 'Give a geographic or projected system, as a code such as "EPSG:32633" or as WKT.'


def check_crs_setting(layer: Layer) -> None:
    """Raise ProjectError unless the setting is absent, or a geographic or projected CRS."""
    if layer.settings.crs is not None and not _is_usable(layer.settings.crs):
        raise ProjectError(f"layers.{layer.name}.crs cannot be {layer.settings.crs!r}.\n{_REMEDY}")


def check_crs_option(crs: str) -> None:
    """Raise ProjectError unless a command's `--crs` is a geographic or projected CRS."""
    if not _is_usable(crs):
        raise ProjectError(f"{crs[:100]!r} is not a known coordinate system.\n{_REMEDY}")


def _is_usable(crs: str) -> bool:
    try:
        return is_on_earth(crs)
    except (ProjError, UnicodeError):
        return False

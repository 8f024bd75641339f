"""Check a layer's `crs` setting.

The check needs PROJ, which is slow to import. It therefore runs when the scenes are read, and not
when the project file is loaded.
"""

from pyproj.exceptions import ProjError

from geo_assets.core.errors import ProjectError
from geo_assets.core.geometry.lonlat import is_on_earth
from geo_assets.project.model import Layer


def check_crs_setting(layer: Layer) -> None:
    """Raise ProjectError unless the setting is absent, or a geographic or projected CRS."""
    try:
        usable = layer.settings.crs is None or is_on_earth(layer.settings.crs)
    except ProjError:
        usable = False
    if not usable:
        raise ProjectError(
            f"layers.{layer.name}.crs cannot be {layer.settings.crs!r}.\n"
            'Give a geographic or projected system, as a code such as "EPSG:32633" or as WKT.'
        )

"""Detect changes to the installed libraries and datum grids.

`status` and an idle `build` import this module, so it must import neither NumPy nor GDAL.
"""

import os
from pathlib import Path

from pyproj.datadir import get_data_dir, get_user_data_dir  # type: ignore[attr-defined]
from pyproj.network import is_network_enabled  # type: ignore[attr-defined]

from geo_assets.core.keys import canonical_json, sha256
from geo_assets.core.libraries import library_versions


def environment_digest() -> bytes:
    """Hash the library versions, the names of PROJ's datum grids and PROJ's network setting.

    Tile keys contain digests of what these libraries compute, which are slow to obtain. They
    cannot change while this digest stays the same, so callers compare this one first.
    """
    folders = [*get_data_dir().split(os.pathsep), get_user_data_dir()]
    grids = sorted(path.name for folder in folders for path in Path(folder).glob("*"))
    return sha256(canonical_json([library_versions(), grids, is_network_enabled()]))

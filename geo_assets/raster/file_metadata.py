"""Read the metadata of a raster that a user names as a source or a dataset."""

from contextlib import closing, suppress
from dataclasses import replace

from pyproj.exceptions import ProjError
from rasterio.errors import RasterioError

from geo_assets.core.geometry.georeference import Georeference
from geo_assets.core.locations import S3Access
from geo_assets.ledger.rows import FileMetadata
from geo_assets.raster.formats.opening import OpenScene, reading_settings
from geo_assets.raster.formats.validation import MEDIA_TYPES
from geo_assets.sources.acquisition import time_in_tags
from geo_assets.sources.file_names import is_raster
from geo_assets.sources.files import SceneFiles
from geo_assets.sources.scene_errors import UnusableScene


def describe_raster(files: SceneFiles, access: S3Access, facts: FileMetadata) -> FileMetadata:
    """Add the media type, time and extent to the metadata, if the file is a raster."""
    if not is_raster(files.name):
        return facts
    # A raster that cannot be placed is still a file, with no extent.
    with (
        reading_settings(),
        closing(OpenScene(files, access)) as opened,
        suppress(RasterioError, ProjError, UnusableScene),
    ):
        with opened.checked():
            raster = opened.dataset()
            media_type = MEDIA_TYPES.get(raster.driver, facts.media_type)
            facts = replace(facts, media_type=media_type, acquired_at=time_in_tags(raster))
        if raster.crs and not raster.transform.is_identity:
            place = Georeference(raster.crs.to_wkt(), raster.transform, raster.width, raster.height)
            facts = replace(facts, extent=place.extent() or None, native_srid=raster.crs.to_epsg())
    return facts

"""The formats that a scene may have, and the damage in them that GDAL passes over in silence."""

import re

import numpy as np
from rasterio.errors import RasterioError
from rasterio.io import DatasetReader

from geo_assets.locations import S3Access, shown
from geo_assets.sources.faults import Unusable
from geo_assets.sources.files import SourceFile
from geo_assets.sources.netcdf import is_netcdf
from geo_assets.sources.opening import OpenScene, read_whole
from geo_assets.sources.origins.names import is_sidecar, sidecar_role
from geo_assets.sources.vrt import is_vrt

# Each of these holds its pixels in the files that the digest covers.
MEDIA_TYPES = {
    "GTiff": "image/tiff; application=geotiff",
    "JP2OpenJPEG": "image/jp2",
    "JPEG": "image/jpeg",
    "PNG": "image/png",
    "WEBP": "image/webp",
    "BMP": "image/bmp",
    "GIF": "image/gif",
    "HFA": "application/x-erdas-hfa",
    "EHdr": "application/octet-stream",
    "ENVI": "application/octet-stream",
    "AAIGrid": "text/plain",
    "GRASSASCIIGrid": "text/plain",
    "netCDF": "application/x-netcdf",
    "VRT": "application/xml",
}
_WHOLE_PAM = re.compile(rb"</PAMDataset>|<PAMDataset\s*/>")


def check_format(dataset: DatasetReader, file: SourceFile) -> None:
    """Raises Unusable."""
    driver = dataset.driver
    if driver not in MEDIA_TYPES:
        raise Unusable(
            f"is in the {driver} format, which is not supported.\n"
            "Convert it to GeoTIFF with `gdal_translate`, or exclude it."
        )
    if (driver == "VRT") != is_vrt(file.name) or (driver == "netCDF") != is_netcdf(file.name):
        raise Unusable(f"is in the {driver} format, which its name belies.\nRename it.")
    if driver == "ENVI" and (header := dataset.tags(ns="ENVI")).get("file_compression") != "1":
        pixels = dataset.count * dataset.width * dataset.height
        size = int(header.get("header_offset", 0)) + pixels * np.dtype(dataset.dtypes[0]).itemsize
        if file.size < size:
            raise Unusable("is cut short.\nDeliver it again, or exclude it.")


def check_companions(opened: OpenScene, access: S3Access, *, masked: bool) -> None:
    """Its sidecars, and a VRT's members. Raises Unusable."""
    files = opened.files
    for file in files.sidecars:
        role = sidecar_role(file.name)
        whole = role != ".aux.xml" or _WHOLE_PAM.search(read_whole(files, file, access))
        if not whole or (role == ".msk" and not masked):
            raise Unusable(f"has a {file.name} that is damaged.\nDeliver it again, or remove it.")
    for member in (file for file in files.members if not is_sidecar(file.name)):
        try:
            with opened.member(member) as dataset:
                check_format(dataset, member)
        except Unusable as error:
            raise Unusable(f"names {shown(member.location)}, which {error}") from None
        except RasterioError:
            raise Unusable(
                f"names {shown(member.location)}, which cannot be read as a member.\n"
                "Deliver it again as a GeoTIFF, or exclude the VRT."
            ) from None

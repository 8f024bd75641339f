"""List the supported raster formats, and detect damage that GDAL does not report."""

import re

import numpy as np
from rasterio.errors import RasterioError
from rasterio.io import DatasetReader

from geo_assets.core.locations import shown
from geo_assets.raster.formats.netcdf import is_netcdf
from geo_assets.raster.formats.opening import OpenScene
from geo_assets.sources.file_names import is_sidecar, sidecar_role
from geo_assets.sources.files import SourceFile
from geo_assets.sources.scene_errors import UnusableScene
from geo_assets.sources.vrt import is_vrt

# A format is listed only if all its pixels are in files that the scene's digest covers.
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
    "SRTMHGT": "application/x-srtm-hgt",
    "DTED": "application/x-dted",
    "netCDF": "application/x-netcdf",
    "VRT": "application/xml",
}
_WHOLE_PAM = re.compile(rb"</PAMDataset>|<PAMDataset\s*/>")
_MISSING_CODEC = re.compile(r"missing codec\W*(\w*)|(\w+) compression support is not configured")
_NO_DRIVER = {"jxl": "JPEG XL", "ecw": "ECW", "sid": "MrSID", "hdf": "HDF4"}
"""Formats that the GDAL in rasterio's wheel cannot open, by their suffixes."""


def driver_of(dataset: DatasetReader, file: SourceFile) -> str:
    """Return the name of the file's format. A NetCDF variable may be read through a VRT."""
    return "netCDF" if is_netcdf(file.name) else str(dataset.driver)


def missing_support(file: SourceFile, error: RasterioError) -> str | None:
    """Return the cause and the remedy if the file failed because this GDAL lacks its codec."""
    causes = f"{error} {error.__cause__} {getattr(error.__cause__, '__cause__', '')}"
    if found := _MISSING_CODEC.search(causes):
        what = f"is compressed with {found[1] or found[2] or 'a codec'}"
    elif "not recognized" in causes and (name := _NO_DRIVER.get(file.name.lower().split(".")[-1])):
        what = f"is in the {name} format"
    else:
        return None
    return (
        f"{what}, which the installed GDAL cannot decode.\nConvert it with a GDAL that can, as "
        "in `gdal_translate -co COMPRESS=DEFLATE`, or exclude it."
    )


def check_format(dataset: DatasetReader, file: SourceFile) -> None:
    """Raise UnusableScene if the format is unsupported, or the file is misnamed or truncated."""
    driver = driver_of(dataset, file)
    if driver not in MEDIA_TYPES:
        raise UnusableScene(
            f"is in the {driver} format, which is not supported.\n"
            "Convert it to GeoTIFF with `gdal_translate`, or exclude it."
        )
    if (driver == "VRT") != is_vrt(file.name) or (driver == "netCDF" and not is_netcdf(file.name)):
        raise UnusableScene(
            f"is in the {driver} format, but its suffix says otherwise.\nRename it."
        )
    if driver == "ENVI" and (header := dataset.tags(ns="ENVI")).get("file_compression") != "1":
        pixels = dataset.count * dataset.width * dataset.height
        size = int(header.get("header_offset", 0)) + pixels * np.dtype(dataset.dtypes[0]).itemsize
        if file.size < size:
            raise UnusableScene("is cut short.\nDeliver it again, or exclude it.")


def check_companions(opened: OpenScene, *, masked: bool) -> None:
    """Raise UnusableScene if one of the scene's sidecars or VRT members is unusable."""
    files = opened.files
    for file in files.sidecars:
        role = sidecar_role(file.name)
        whole = role != ".aux.xml" or _WHOLE_PAM.search(opened.read(file))
        if not whole or (role == ".msk" and not masked):
            raise UnusableScene(
                f"has a {file.name} that is damaged.\nDeliver it again, or remove it."
            )
    for member in (file for file in files.members if not is_sidecar(file.name)):
        try:
            with opened.member(member) as dataset:
                check_format(dataset, member)
        except UnusableScene as error:
            raise UnusableScene(f"names {shown(member.location)}, which {error}") from None
        except RasterioError as error:
            if cause := missing_support(member, error):
                raise UnusableScene(f"names {shown(member.location)}, which {cause}") from None
            raise UnusableScene(
                f"names {shown(member.location)}, which cannot be read as a member.\n"
                "Deliver it again as a GeoTIFF, or exclude the VRT."
            ) from None

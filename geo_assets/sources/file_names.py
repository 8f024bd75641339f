"""Tell from a file's name whether it is a scene, a sidecar or unsupported geodata.

A sidecar is a file such as a world file or a `.prj` that belongs to the scene beside it. This
module also matches names against globs and against a layer's `exclude` patterns.
"""

import re
from collections.abc import Container, Sequence
from fnmatch import fnmatchcase
from pathlib import PurePosixPath

from geo_assets.core.errors import SourceError
from geo_assets.project.settings import VECTOR_FILE

# Some of these formats cannot be drawn. They count as scenes so that they are refused by name.
_RASTER = re.compile(
    r"\.(g?tiff?|geotiff|btf|tf8|jp[2cfhx]|j2[ck]|jpe?g|png|webp|gif|bmp|img|vrt|nc4?|asc|bi[lp]|bsq"
    r"|ecw|sid|ntf|hgt|dem|dt[012]|grb|grib2?|hdf|jxl|h5|kap)$",
    re.IGNORECASE,
)
_UNSUPPORTED_SUFFIXES = {
    "a spreadsheet": r"xlsx?|ods",
    "an Arrow file": r"arrows?|feather",
    "an archive of tiles": r"mbtiles|pmtiles|[tv]t?pkx?",
    "an archive other than a zip": r"tar|t[gx]z|tbz2?|tzst|7z|rar",
    "a point cloud": r"la[sz]|xyz|e57",
    "a vector file in a format that is not supported": (
        r"sqlite|spatialite|osm|osm\.pbf|o5m|dwg|dgn|e00|ili|itf|xtf|shz|mdb|sxf|jml|wk[bt]"
    ),
    "a raster in a format that is not supported": (
        r"adf|grd|flt|ers|pix|rst|sdat|sgrd|mrf|bag|bt|gsb|gtx|gxf|kea|rsw|zmap"
        r"|h4|he[245]|hdf[45]|hdfeos|grb[12]|grib1|gr?b2|cdf|nc[23]|netcdf|nitf|nsi?f"
        r"|avif|hei[cf]"
    ),
}
"""The suffixes of geodata that no layer reads, by the description that a message gives."""
_UNSUPPORTED = re.compile(
    r"\.({})$".format("|".join(_UNSUPPORTED_SUFFIXES.values())), re.IGNORECASE
)
_COMPRESSION = re.compile(r"\.(gz|gzip|bz2|xz|lzma|lz4?|zstd?|br|z)$", re.IGNORECASE)

_APPENDED_SUFFIXES = (".aux.xml", ".aux", ".msk", ".msk.aux.xml", ".ovr", ".hdr")
"""Sidecar suffixes that follow the raster's whole name, as in `a.tif.aux.xml`."""
_REPLACING_SUFFIXES = (".wld", ".prj", ".aux", ".tab", ".hdr", ".ige")
"""Sidecar suffixes that replace the raster's suffix, as in `a.prj`."""
_VECTOR_SIDECARS = {
    "shp": (".shx", ".dbf", ".prj", ".cpg"),
    "gpkg": (".gpkg-wal",),
    "gml": (".xsd",),
}


def is_raster(name: str) -> bool:
    return bool(_RASTER.search(name))


def is_vector(name: str) -> bool:
    """Return whether the name has a vector file's suffix. `.zip` and `.json` count as such."""
    return bool(VECTOR_FILE.search(name))


def is_csv(name: str) -> bool:
    return name.lower().endswith((".csv", ".tsv"))


def is_zip(name: str) -> bool:
    return name.lower().endswith(".zip")


def is_gzip(name: str) -> bool:
    return name.lower().endswith(".gz")


def without_gz(name: str) -> str:
    return name[: -len(".gz")] if is_gzip(name) else name


def without_compression(name: str) -> str:
    """Return the name without a final suffix such as `.gz`, `.bz2` or `.xz`."""
    return _COMPRESSION.sub("", name)


def is_packed(name: str) -> bool:
    """Return whether the file is a zip, which may hold a raster, or a gzipped raster."""
    return is_zip(name) or (is_gzip(name) and is_raster(without_gz(name)))


def is_hidden(path: str) -> bool:
    """Return whether any part of an S3 key or of a zip member's path starts with a dot.

    The parts "." and ".." hide nothing. Some zip and upload tools put them in ordinary paths.
    """
    return any(part.startswith(".") and part not in (".", "..") for part in path.split("/"))


def is_raster_scene(name: str, siblings: Container[str]) -> bool:
    """Return whether a raster layer takes the file as a scene.

    Raw ENVI data has no suffix of its own, so it is recognised by its header. `siblings` holds the
    names of the files beside it, in lower case.
    """
    if is_raster(name) or is_packed(name):
        return True
    stem, _, suffix = name.lower().rpartition(".")
    has_header = f"{stem}.hdr" in siblings or f"{stem}.{suffix}.hdr" in siblings
    return suffix in ("dat", "raw", "bin") and has_header


def unsupported_format(name: str) -> str | None:
    """Describe the file, as in "a point cloud", if its suffix names geodata that we cannot read."""
    plain = without_compression(name)
    if found := _UNSUPPORTED.search(plain):
        return next(
            description
            for description, suffixes in _UNSUPPORTED_SUFFIXES.items()
            if re.fullmatch(suffixes, found[1], re.IGNORECASE)
        )
    if plain == name or is_packed(name):
        return None
    if is_raster(plain):
        return "a raster that is compressed with something other than gzip or zip"
    if is_vector(plain) and not plain.lower().endswith(".json"):  # That could be a STAC catalog.
        return "a vector file that is compressed with something other than zip"
    return None


def refuse_unsupported_format(name: str, introduction: str = "") -> None:
    """Raise SourceError if the name is that of geodata that no layer reads.

    The message starts with `introduction`, followed by the name.
    """
    if description := unsupported_format(name):
        raise SourceError(
            f"{introduction}{name} is {description}, which cannot be a source. "
            "Nothing was withdrawn.\nUnpack it if it is compressed, or convert it to GeoTIFF with "
            "`gdal_translate` or to GeoPackage with `ogr2ogr`."
        )


def sidecar_names(name: str) -> list[str]:
    """Return, in lower case, every name that an uncompressed sidecar of this file may have."""
    lower_name = name.lower()
    stem, _, suffix = lower_name.rpartition(".")
    if is_vector(name):
        return [stem + ending for ending in _VECTOR_SIDECARS.get(suffix, ())]
    world_files = (f".{suffix[:1]}{suffix[-1:]}w", f".{suffix}w")
    replacing = dict.fromkeys((*world_files, *_REPLACING_SUFFIXES))
    return [lower_name + ending for ending in _APPENDED_SUFFIXES] + [
        stem + ending for ending in replacing
    ]


def find_sidecars(name: str, siblings: Container[str]) -> list[str]:
    """Return the names among `siblings` that are the file's sidecars. All are in lower case.

    A raster's sidecar may be gzipped. The sidecars of `a.tif.gz` may be named after `a.tif` or
    after `a.tif.gz`. If one sidecar is present in several of these forms, the plainest is taken.
    """
    candidates = sidecar_names(name)
    if is_vector(name):
        return [candidate for candidate in candidates if candidate in siblings]
    if is_gzip(name) and is_packed(name):
        candidates = sidecar_names(without_gz(name)) + candidates
    by_unpacked_name: dict[str, str] = {}
    for candidate in candidates:
        if candidate in siblings or (candidate := f"{candidate}.gz") in siblings:
            by_unpacked_name.setdefault(unpacked_sidecar_name(candidate), candidate)
    return list(by_unpacked_name.values())


def unpacked_sidecar_name(name: str) -> str:
    """Return the name under which GDAL looks for a sidecar once it and its raster are unpacked.

    `a.prj.gz` becomes `a.prj`, and `a.tif.gz.aux.xml` becomes `a.tif.aux.xml`.
    """
    if ".gz" not in name.lower():
        return name
    name = without_gz(name)
    suffix_length = len(sidecar_role(name))
    raster, suffix = name[:-suffix_length], name[-suffix_length:]
    is_appended = suffix.lower() in _APPENDED_SUFFIXES
    return without_gz(raster) + suffix if is_appended and is_packed(raster) else name


def sidecar_role(name: str) -> str:
    """Return the suffix that says how a sidecar is read, such as `.aux.xml` or `.prj.gz`."""
    if is_gzip(name):
        return f"{sidecar_role(without_gz(name))}.gz"
    suffixes = (suffix for suffix in _APPENDED_SUFFIXES if name.lower().endswith(suffix))
    return max(suffixes, key=len, default=PurePosixPath(name.lower()).suffix)


def is_sidecar(name: str) -> bool:
    """Return whether the name has the suffix of a raster's sidecar, gzipped or not."""
    name = without_gz(name)
    return sidecar_role(name) in _APPENDED_SUFFIXES + _REPLACING_SUFFIXES or is_world_file(name)


def is_world_file(name: str) -> bool:
    """Return whether a sidecar is a world file, such as `a.tfw`, `a.pngw` or `a.wld`."""
    role = sidecar_role(name)
    return role == ".wld" or (role.endswith("w") and role != ".raw")


def is_pattern(text: str) -> bool:
    """Return whether the text has any of a glob's wildcards."""
    return any(character in text for character in "*?[")


def matches(path: Sequence[str], pattern: Sequence[str], *, or_below: bool = False) -> bool:
    """Return whether a glob matches a path, or matches a folder that contains the path.

    Args:
        path: The parts of the path.
        pattern: The parts of the glob. `**` stands for any number of folders.
        or_below: Also return True if the glob could match something inside the path.
    """
    if not pattern or not path:
        return not pattern or or_below
    if pattern[0] == "**":
        alternatives = ((path, pattern[1:]), (path[1:], pattern))
        return any(matches(*alternative, or_below=or_below) for alternative in alternatives)
    first_matches = path[0] == pattern[0] or fnmatchcase(path[0], pattern[0])
    return first_matches and matches(path[1:], pattern[1:], or_below=or_below)


def is_excluded(name: str, patterns: list[str]) -> bool:
    """Return whether any `exclude` pattern applies to a scene. Case is ignored.

    A pattern may match the scene's whole path, the path of a folder that contains the scene, or
    the name of any one folder or file on that path.
    """
    if not patterns:
        return False
    path = PurePosixPath(name.lower())
    candidates = {str(path), *path.parts, *map(str, path.parents[:-1])}
    return any(
        pattern in candidates or any(fnmatchcase(candidate, pattern) for candidate in candidates)
        for pattern in (text.lower().removeprefix("./").rstrip("/") for text in patterns)
    )

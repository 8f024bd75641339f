"""What a file's name says: whether it is a scene, and which files are its sidecars."""

import re
from collections.abc import Collection, Sequence
from fnmatch import fnmatchcase
from pathlib import PurePosixPath

from geo_assets.project.settings import VECTOR_FILE

# Kinds that cannot be drawn are listed too, so that they are refused rather than overlooked.
_RASTER = re.compile(
    r"\.(g?tiff?|geotiff|jp2|j2k|jpe?g|png|webp|gif|bmp|img|vrt|nc|asc|bi[lp]|bsq|ecw|sid|ntf|hgt"
    r"|dem|dt[012]|grb|grib2?|hdf|jpx|jxl|h5|nc4|kap)$",
    re.IGNORECASE,
)
_NEVER_READ = {
    r"csv|tsv|xlsx?|ods": "a table",
    r"(geo)?parquet": "a Parquet file",
    r"gdbtable": "part of a File Geodatabase",
    r"mbtiles|pmtiles": "an archive of tiles",
    r"tar|tgz|tar\.(gz|bz2|xz)|7z|rar": "an archive other than a zip",
    r"la[sz]|xyz": "a point cloud",
    r"sqlite|osm|osm\.pbf|dwg|dgn|e00|ili|xtf": "a vector file in a format that is not supported",
    r"adf|grd|flt|ers|pix|rst|sdat|he5|hdf5|mrf": "a raster in a format that is not supported",
}
"""The suffixes of geodata that no layer takes as a scene, and what each is."""
_AFTER_THE_NAME = (".aux.xml", ".aux", ".msk", ".msk.aux.xml", ".ovr", ".hdr")
_AFTER_THE_STEM = (".wld", ".prj", ".aux", ".tab", ".hdr", ".ige")
_VECTOR_PARTS = {"shp": (".shx", ".dbf", ".prj", ".cpg"), "gpkg": (".gpkg-wal",)}


def is_raster(name: str) -> bool:
    return bool(_RASTER.search(name))


def is_vector(name: str) -> bool:
    return bool(VECTOR_FILE.search(name))


def is_zip(name: str) -> bool:
    return name.lower().endswith(".zip")


def is_packed(name: str) -> bool:
    """Return whether the file is a zip, which may hold a raster, or a gzipped raster."""
    return is_zip(name) or (name.lower().endswith(".gz") and is_raster(name[: -len(".gz")]))


def unreadable_kind(name: str) -> str | None:
    """Say what the file is, if its suffix is that of geodata which no layer reads."""
    for suffixes, kind in _NEVER_READ.items():
        if re.search(rf"\.({suffixes})$", name, re.IGNORECASE):
            return kind
    return None


def is_scene(name: str, siblings: Collection[str], *, vector: bool = False) -> bool:
    """Raw ENVI data has no suffix of its own, only a header among the lower-case siblings."""
    if vector:
        return is_vector(name)
    if is_raster(name) or is_packed(name):
        return True
    stem, _, suffix = name.lower().rpartition(".")
    has_header = f"{stem}.hdr" in siblings or f"{stem}.{suffix}.hdr" in siblings
    return suffix in ("dat", "raw", "bin") and has_header


def matches(path: Sequence[str], pattern: Sequence[str], *, or_below: bool = False) -> bool:
    """Whether a glob names the path or a folder on it or, if asked, may name something below."""
    if not pattern or not path:
        return not pattern or or_below
    if pattern[0] == "**":
        rest = ((path, pattern[1:]), (path[1:], pattern))
        return any(matches(*shorter, or_below=or_below) for shorter in rest)
    same = path[0] == pattern[0] or fnmatchcase(path[0], pattern[0])
    return same and matches(path[1:], pattern[1:], or_below=or_below)


def is_pattern(text: str) -> bool:
    return any(character in text for character in "*?[")


def sidecar_names(name: str) -> list[str]:
    """In lower case, those that the raster's sidecars may have."""
    stem, _, suffix = name.lower().rpartition(".")
    if is_vector(name):
        return [stem + end for end in _VECTOR_PARTS.get(suffix, ())]
    world_files = (f".{suffix[:1]}{suffix[-1:]}w", f".{suffix}w")
    after_the_stem = dict.fromkeys((*world_files, *_AFTER_THE_STEM))
    return [name.lower() + end for end in _AFTER_THE_NAME] + [stem + end for end in after_the_stem]


def sidecar_role(name: str) -> str:
    """The end of its name, such as ".tfw" or ".aux.xml"."""
    endings = (end for end in _AFTER_THE_NAME if name.lower().endswith(end))
    return max(endings, key=len, default=PurePosixPath(name.lower()).suffix)


def is_sidecar(name: str) -> bool:
    role = sidecar_role(name)
    return role in _AFTER_THE_NAME + _AFTER_THE_STEM or is_world_file(name)


def is_world_file(name: str) -> bool:
    role = sidecar_role(name)
    return role == ".wld" or (role.endswith("w") and role != ".raw")


def is_excluded(name: str, patterns: list[str]) -> bool:
    """Whether a pattern matches the scene's path, a folder on it, or one part of it."""
    if not patterns:
        return False
    path = PurePosixPath(name.lower())
    candidates = {str(path), *path.parts, *map(str, path.parents[:-1])}
    return any(
        pattern in candidates or any(fnmatchcase(candidate, pattern) for candidate in candidates)
        for pattern in (one.lower().removeprefix("./").rstrip("/") for one in patterns)
    )

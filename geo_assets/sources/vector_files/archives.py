"""Unpack the vector files in a zip."""

import shutil
import zipfile
from pathlib import Path, PurePosixPath

from geo_assets.sources.file_names import is_vector, sidecar_names
from geo_assets.sources.scene_errors import UnusableScene
from geo_assets.sources.vector_files.geojson import looks_like_geojson

_ANY_JSON = (".json", ".jsonl", ".ndjson", ".ldjson")


def unzip(path: Path) -> dict[str, Path]:
    """Extract the vector files and their sidecars beside the zip, and return them by stem."""
    found = {}
    with zipfile.ZipFile(path) as archive:
        members = {member.filename.lower(): member for member in archive.infolist()}
        if any(member.flag_bits & 1 for member in members.values()):
            raise UnusableScene("has a password.\nZip it without one.")
        try:
            for number, (name, member) in enumerate(members.items()):
                if is_vector(name) and not _is_hidden(name) and _has_features(archive, member):
                    for part in filter(members.__contains__, [name, *sidecar_names(name)]):
                        copy = path.with_name(plain_name(str(number), part))
                        with archive.open(members[part]) as packed, copy.open("wb") as target:
                            shutil.copyfileobj(packed, target)
                    stem = PurePosixPath(member.filename).stem
                    stem = member.filename if stem in found else stem
                    found[stem] = path.with_name(plain_name(str(number), name))
        except NotImplementedError as error:  # An unknown method of compression.
            raise zipfile.BadZipFile(str(error)) from None
    return found


def plain_name(stem: str, name: str) -> str:
    """Return a name with the suffix of `name`, in which GDAL finds nothing to interpret."""
    return f"{stem}.{name.rpartition('.')[2].lower()}"


def _is_hidden(name: str) -> bool:
    """Return whether a member or one of its folders is hidden. "." and ".." hide nothing."""
    return any(part.startswith(".") and part not in (".", "..") for part in name.split("/"))


def _has_features(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> bool:
    """Look inside a JSON file, which in an archive often only describes the other files."""
    if not member.filename.lower().endswith(_ANY_JSON):
        return True
    with archive.open(member) as packed:
        return looks_like_geojson(packed.read(1 << 16))

"""Unpack the vector files in a zip."""

import shutil
import zipfile
from pathlib import Path, PurePosixPath

from geo_assets.sources.file_names import is_vector, sidecar_names
from geo_assets.sources.scene_errors import UnusableScene
from geo_assets.sources.vector_files.geojson import looks_like_geojson

_ANY_JSON = (".json", ".jsonl", ".ndjson", ".ldjson")


def unzip(path: Path) -> dict[str, Path]:
    """Extract the vector files and their sidecars into the zip's folder, skipping hidden members.

    Returns:
        The path of each extracted vector file, by the stem of its name in the zip. If an earlier
            member has the same stem, the whole name is used instead.

    Raises:
        UnusableScene: If the zip is encrypted.
        zipfile.BadZipFile: If it is damaged, or uses an unknown compression method.
    """
    paths = {}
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
                    stem = member.filename if stem in paths else stem
                    paths[stem] = path.with_name(plain_name(str(number), name))
        except NotImplementedError as error:  # zipfile does not know the compression method.
            raise zipfile.BadZipFile(str(error)) from None
    return paths


def plain_name(stem: str, name: str) -> str:
    """Return `stem` with the lower-case suffix of `name`.

    Copies get such names because GDAL gives a special meaning to some characters in a path.
    """
    return f"{stem}.{name.rpartition('.')[2].lower()}"


def _is_hidden(name: str) -> bool:
    """Return whether a member or one of its folders is hidden. "." and ".." hide nothing."""
    return any(part.startswith(".") and part not in (".", "..") for part in name.split("/"))


def _has_features(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> bool:
    """Return False for a JSON member that is not GeoJSON, such as a metadata file."""
    if not member.filename.lower().endswith(_ANY_JSON):
        return True
    with archive.open(member) as packed:
        return looks_like_geojson(packed.read(1 << 16))

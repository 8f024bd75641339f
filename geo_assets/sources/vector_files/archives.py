"""Unpack the vector files in a zip."""

import re
import shutil
import zipfile
from pathlib import Path, PurePosixPath

from geo_assets.sources.file_names import is_vector, sidecar_names
from geo_assets.sources.files import GDB_CATALOG
from geo_assets.sources.scene_errors import UnusableScene
from geo_assets.sources.vector_files.geojson import looks_like_geojson

_GDB_TABLE = re.compile(r"a[0-9a-f]{8}\.gdbtabl[ex]")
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
                if name.endswith(f".gdb/{GDB_CATALOG}") and not _is_hidden(name):
                    folder, copy = name.removesuffix(GDB_CATALOG), path.with_name(f"{number}.gdb")
                    copy.mkdir()
                    for part in members:
                        if (
                            _GDB_TABLE.fullmatch(table := part.removeprefix(folder))
                            and table != part
                        ):
                            _extract(archive, members[part], copy / table)
                    paths[PurePosixPath(member.filename).parent.stem] = copy
                elif is_vector(name) and not _is_hidden(name) and _has_features(archive, member):
                    for part in filter(members.__contains__, [name, *sidecar_names(name)]):
                        _extract(
                            archive, members[part], path.with_name(plain_name(str(number), part))
                        )
                    stem = PurePosixPath(member.filename).stem
                    stem = member.filename if stem in paths else stem
                    paths[stem] = path.with_name(plain_name(str(number), name))
        except NotImplementedError as error:  # zipfile does not know the compression method.
            raise zipfile.BadZipFile(str(error)) from None
    return paths


def _extract(archive: zipfile.ZipFile, member: zipfile.ZipInfo, copy: Path) -> None:
    with archive.open(member) as packed, copy.open("wb") as target:
        shutil.copyfileobj(packed, target)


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

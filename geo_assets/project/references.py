"""Read and hash the files that a layer's settings name, which are called its references.

A reference is a cutline, a balance file, a file of redacted areas, a colour file, a style
function's module or a grid file.
"""

import io
import sys
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from geo_assets.core.colours import Colour, parse_colour_file
from geo_assets.core.errors import SourceError
from geo_assets.core.keys import scene_digest, sha256
from geo_assets.core.styles import Classes, Coloured, Python
from geo_assets.project.paths import local
from geo_assets.project.setting_values import is_grid_file
from geo_assets.project.settings import LayerSettings

Kind = Literal["cutline", "balance", "redact", "colours", "function", "grid"]

PER_SCENE: tuple[Kind, ...] = ("cutline", "balance", "redact")
"""The references of which a tile's key covers only the part that affects the tile.

The digest of any other reference is part of the recipe.
"""

_KEYS: dict[Kind, str] = {
    "cutline": "cutline",
    "balance": "balance",
    "redact": "redact.file",
    "colours": "style.file",
    "function": "style.function",
    "grid": "grid",
}
"""The key in the project file that names each kind of reference."""


@dataclass(frozen=True, slots=True)
class Reference:
    """A file that a layer's settings name. References are equal if path and digest are equal."""

    path: Path
    sha256: bytes
    modified_at: datetime = field(compare=False)
    data: bytes = field(repr=False, compare=False)
    """The content that was hashed. Use it instead of reading `path`, which may have changed since.

    For a shapefile, this is a zip of its parts.
    """


References = Mapping[Kind, Reference]


def read_references(layer_name: str, settings: LayerSettings, folder: Path) -> References:
    """Read and hash each file that the settings name. Raise SourceError if one cannot be read."""
    kinds = reference_paths(settings, folder)
    return {kind: read_reference(layer_name, settings, folder, kind) for kind in kinds}


def read_reference(layer_name: str, settings: LayerSettings, folder: Path, kind: Kind) -> Reference:
    """Read and hash one of the files that the settings name, or raise SourceError."""
    path = reference_paths(settings, folder)[kind]
    if kind == "balance" and not path.exists():
        raise SourceError(
            f"{path} does not exist. Nothing was changed.\n"
            f"Restore it, or run `geo-assets balance {layer_name}` to write it."
        )
    with_attributes = kind == "cutline" and bool(settings.cutline_column)
    return _read(path, f"layers.{layer_name}.{_KEYS[kind]}", with_attributes)


def reference_paths(settings: LayerSettings, folder: Path) -> dict[Kind, Path]:
    """Return the path of each file that the settings name, without reading it."""
    style, paths = settings.style, dict[Kind, Path]()
    if settings.cutline_file:
        paths["cutline"] = local(folder, settings.cutline_file)
    if settings.balance:
        paths["balance"] = local(folder, settings.balance)
    if settings.redact:
        paths["redact"] = local(folder, settings.redact.file)
    if isinstance(style, Coloured | Classes) and style.file:
        paths["colours"] = local(folder, style.file)
    if isinstance(style, Python):
        paths["function"] = _module_path(style.function.partition(":")[0], folder)
    if is_grid_file(settings.grid):
        paths["grid"] = local(folder, settings.grid)
    return paths


def _module_path(module: str, folder: Path) -> Path:
    """Find a module's file in the project's folder, or else among the installed packages.

    The module is not imported, because that would run it. If it is not found, return the path that
    it would have in the project's folder, so that the error names that path.
    """
    name = module.replace(".", "/")
    roots = [folder, *(Path(root) for root in sys.path if Path(root).is_absolute())]
    paths = [root / f"{name}{ending}" for root in roots for ending in (".py", "/__init__.py")]
    return next(filter(Path.is_file, paths), paths[0])


def _read(path: Path, key: str, with_attributes: bool) -> Reference:
    """Read and hash one file. An error tells the user to correct the setting named `key`."""
    try:
        data, modified_at = path.read_bytes(), datetime.fromtimestamp(path.stat().st_mtime, UTC)
        parts = _parts_beside(path, with_attributes) if path.suffix.lower() == ".shp" else None
    except OSError as error:
        raise SourceError(
            f"{error.filename} cannot be read: {error.strerror}. Nothing was changed.\n"
            f"Restore it, or correct {key}."
        ) from None
    if parts is None:
        return Reference(path, sha256(data), modified_at, data)
    with zipfile.ZipFile(archive := io.BytesIO(), "w") as zipped:
        for suffix, content in {".shp": data, **parts}.items():
            zipped.writestr(f"shapes{suffix}", content)
    digest = scene_digest(
        [sha256(data)], ((suffix, sha256(part)) for suffix, part in parts.items())
    )
    return Reference(path, digest, modified_at, archive.getvalue())


def _parts_beside(path: Path, with_attributes: bool) -> dict[str, bytes]:
    """Return the contents of the sidecars that affect a shapefile's geometries, by their suffixes.

    Without `with_attributes`, the .dbf is included only if it flags a record as deleted, so that an
    edit to an attribute makes no release.
    """
    parts = {
        other.suffix.lower(): other.read_bytes()
        for other in path.parent.iterdir()
        if other.stem == path.stem and other.suffix.lower() in (".shx", ".prj", ".dbf", ".cpg")
    }
    if with_attributes:
        return parts
    parts.pop(".cpg", None)
    table = parts.pop(".dbf", b"")
    start, width = (int.from_bytes(table[offset : offset + 2], "little") for offset in (8, 10))
    has_deleted_records = width and b"*" in table[start::width]
    return {**parts, ".dbf": table} if has_deleted_records else parts


def colour_entries(file: Reference, span: list[float] | None = None) -> list[tuple[float, Colour]]:
    """Parse a colour file into pairs of a value and a colour. Raise SourceError if it is invalid.

    `span` is the range of values that percentages in the file refer to.
    """
    try:
        return parse_colour_file(file.data, span)
    except ValueError as error:
        raise SourceError(f"{file.path} {error}") from None

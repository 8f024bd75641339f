"""Find the project file, parse it, and check it to make a `Project`."""

import os
import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path, PurePath

from pydantic import ValidationError

from geo_assets.core.errors import ProjectError
from geo_assets.core.locations import S3Access, redacted
from geo_assets.core.outputs import ANY_PERIOD, period_location
from geo_assets.project.model import Layer, Project
from geo_assets.project.outputs import check_outputs
from geo_assets.project.paths import resolve
from geo_assets.project.settings import LAYER_NAME, ProjectSettings
from geo_assets.project.spellings import with_canonical_choices
from geo_assets.project.validation_errors import describe_error

FILE_NAME = "geo-assets.toml"


def project_path(path: str | os.PathLike[str] | None = None) -> Path:
    """Return the absolute path of the project file, which need not exist.

    `path` names the file or its folder. Without it, `GEO_ASSETS_PROJECT` is used, or else the
    working folder.
    """
    chosen = Path(path or os.environ.get("GEO_ASSETS_PROJECT") or FILE_NAME)
    chosen = chosen / FILE_NAME if chosen.is_dir() else chosen
    return chosen.parent.resolve() / chosen.name


def load_project(path: str | os.PathLike[str] | None = None) -> Project:
    """Read and check a project file.

    Only that file is read. Neither the sources nor the database are contacted.

    Args:
        path: The project file, or the folder that holds `geo-assets.toml`. The default is the
            environment variable `GEO_ASSETS_PROJECT`, or else the working folder.

    Returns:
        The project, which the other functions of the API take as their first argument.

    Raises:
        GeoAssetsError: If the file is missing, is not valid TOML, or has an invalid setting.
    """
    file = project_path(path)
    return parse_project(read_text(file), file)


def read_text(file: Path) -> str:
    """Return the text of a project file. Raise ProjectError if it is missing or is not UTF-8."""
    try:
        return file.read_text(encoding="utf-8-sig")
    except FileNotFoundError:
        raise ProjectError(
            f"There is no project file at {file}.\n"
            "Create one with `geo-assets init SOURCE`, or set GEO_ASSETS_PROJECT to its path."
        ) from None
    except UnicodeDecodeError:
        raise ProjectError(f"{file} is not UTF-8 text.\nSave it again as UTF-8.") from None


def parse_project(text: str, file: Path) -> Project:
    """Return the project that `text` would describe if it were the content of `file`."""
    try:
        return make_project(tomllib.loads(text), file)
    except tomllib.TOMLDecodeError as error:
        raise ProjectError(
            f"{file} is not valid TOML: {error}.\nCorrect that line. Text needs straight "
            'quotes, paths need "/" between folders, and the file must be UTF-8.'
        ) from None


def make_project(document: Mapping[str, object], file: Path, s3: S3Access | None = None) -> Project:
    """Check a parsed project file, and return the project that it describes.

    Args:
        document: The tables and keys of the project file.
        file: The path of the project file. Relative paths start from its folder.
        s3: S3 settings to use instead of the document's `[s3]` table.

    Raises:
        ProjectError: If a setting or a layer's name is invalid, or if two outputs overlap.
    """
    settings, folder = _validated(document, file), file.parent
    _check_names(settings.layers)
    outputs = [("store", resolve(folder, settings.store))] + [
        (f"layers.{name}.publish", resolve(folder, target))
        for name, layer in settings.layers.items()
        for target in layer.publish
    ]
    check_outputs([(key, PurePath(location)) for key, location in outputs], settings.layers, folder)
    output_locations = frozenset(location for _, location in outputs) | {
        period_location(resolve(folder, target), ANY_PERIOD)
        for layer in settings.layers.values()
        for target in layer.publish
        if layer.period
    }
    s3 = s3 or S3Access(**settings.s3.model_dump())
    store = resolve(folder, settings.store)
    return Project(
        path=file,
        database=os.environ.get("GEO_ASSETS_DATABASE_URL") or settings.database,
        store=store,
        s3=s3,
        layers={
            name: Layer(
                name,
                layer_settings,
                folder,
                output_locations,
                S3Access(**dict(layer_settings.s3)) if layer_settings.s3 else s3,
                store,
                s3,
            )
            for name, layer_settings in settings.layers.items()
        },
    )


def _validated(document: Mapping[str, object], file: Path) -> ProjectSettings:
    """Return the validated settings, or raise a ProjectError that lists every invalid one."""
    try:
        return ProjectSettings.model_validate(with_canonical_choices(document, ProjectSettings))
    except ValidationError as error:
        problems = "\n".join(f"  {redacted(describe_error(detail))}" for detail in error.errors())
    # This is raised outside the except block so that pydantic's error is not chained to it.
    # That error quotes the values, which may include a password.
    raise ProjectError(f"{file} needs correcting:\n{problems}")


def _check_names(names: Iterable[str]) -> None:
    """Raise ProjectError if a layer's name is invalid, or is too similar to another's."""
    seen: dict[str, str] = {}
    for name in names:
        if not LAYER_NAME.fullmatch(name):
            raise ProjectError(
                f"{name!r} cannot name a layer.\n"
                'Use up to 63 characters from A-Z, a-z, 0-9, "_" and "-", not starting with "-".'
            )
        # Dagster's names cannot hold a hyphen, and some file systems ignore case.
        other = seen.setdefault(name.lower().replace("-", "_"), name)
        if other != name:
            raise ProjectError(
                f'Layers {other} and {name} differ only in case or in "-" and "_".\nRename one.'
            )

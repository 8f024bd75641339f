"""Finding, reading and checking a project file."""

import os
import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path, PurePath

from pydantic import ValidationError

from geo_assets.core.errors import ProjectError
from geo_assets.core.locations import S3Access, redacted
from geo_assets.project.model import Layer, Project
from geo_assets.project.outputs import check_outputs
from geo_assets.project.paths import resolve
from geo_assets.project.settings import LAYER_NAME, ProjectSettings
from geo_assets.project.spellings import with_canonical_choices
from geo_assets.project.validation_errors import describe_fault

FILE_NAME = "geo-assets.toml"


def project_path(path: str | os.PathLike[str] | None = None) -> Path:
    """The given file or folder, else `GEO_ASSETS_PROJECT`, else the working folder."""
    chosen = Path(path or os.environ.get("GEO_ASSETS_PROJECT") or FILE_NAME)
    chosen = chosen / FILE_NAME if chosen.is_dir() else chosen
    return chosen.parent.resolve() / chosen.name


def load_project(path: str | os.PathLike[str] | None = None) -> Project:
    """The project at `path`, or at the default place. Raises ProjectError."""
    file = project_path(path)
    return parse_project(read_text(file), file)


def read_text(file: Path) -> str:
    try:
        return file.read_text(encoding="utf-8-sig")
    except FileNotFoundError:
        raise ProjectError(
            f"There is no project file at {file}.\n"
            "Start one with `geo-assets init SOURCE`, or name yours in GEO_ASSETS_PROJECT."
        ) from None
    except UnicodeDecodeError:
        raise ProjectError(f"{file} is not UTF-8 text.\nSave it again as UTF-8.") from None


def parse_project(text: str, file: Path) -> Project:
    try:
        return make_project(tomllib.loads(text), file)
    except tomllib.TOMLDecodeError as error:
        raise ProjectError(
            f"{file} is not valid TOML: {error}.\nCorrect that line. Text needs straight "
            'quotes, paths need "/" between folders, and the file must be UTF-8.'
        ) from None


def make_project(document: Mapping[str, object], file: Path, s3: S3Access | None = None) -> Project:
    """From what a project file holds. `s3` takes the place of its `[s3]` table."""
    settings, folder = _validated(document, file), file.parent
    _check_names(settings.layers)
    outputs = [("store", resolve(folder, settings.store))] + [
        (f"layers.{name}.publish", resolve(folder, target))
        for name, layer in settings.layers.items()
        for target in layer.publish
    ]
    check_outputs([(key, PurePath(place)) for key, place in outputs], settings.layers, folder)
    written = frozenset(place for _, place in outputs)
    s3 = s3 or S3Access(**settings.s3.model_dump())
    store = resolve(folder, settings.store)
    return Project(
        path=file,
        database=os.environ.get("GEO_ASSETS_DATABASE_URL") or settings.database,
        store=store,
        s3=s3,
        layers={
            name: Layer(
                name, one, folder, written, S3Access(**dict(one.s3)) if one.s3 else s3, store, s3
            )
            for name, one in settings.layers.items()
        },
    )


def _validated(document: Mapping[str, object], file: Path) -> ProjectSettings:
    try:
        return ProjectSettings.model_validate(with_canonical_choices(document, ProjectSettings))
    except ValidationError as error:
        faults = "\n".join(f"  {redacted(describe_fault(fault))}" for fault in error.errors())
    # Out here, so that pydantic's own message, which quotes the values, is not its context.
    raise ProjectError(f"{file} needs correcting:\n{faults}")


def _check_names(names: Iterable[str]) -> None:
    seen: dict[str, str] = {}
    for name in names:
        if not LAYER_NAME.fullmatch(name):
            raise ProjectError(
                f"{name!r} cannot name a layer.\n"
                'Use up to 63 of A-Z, a-z, 0-9, "_" and "-", and do not start with "-".'
            )
        # Dagster's names have no hyphen, and some file systems have no case.
        other = seen.setdefault(name.lower().replace("-", "_"), name)
        if other != name:
            raise ProjectError(
                f'Layers {other} and {name} differ only in case or in "-" and "_".\nRename one.'
            )

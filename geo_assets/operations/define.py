"""Define a project in Python, without a project file."""

import os
from collections.abc import Mapping
from dataclasses import fields, replace
from pathlib import Path
from typing import TYPE_CHECKING

from geo_assets.core.locations import S3Access
from geo_assets.project import Project
from geo_assets.project.deferred import DeferredProject, required_variable
from geo_assets.project.reading import make_project

if TYPE_CHECKING:
    from dagster import EnvVar
    from dagster_aws.s3 import S3Resource


def define_project(
    layers: Mapping[str, Mapping[str, object]],
    *,
    database: "str | EnvVar | None" = None,
    store: "str | os.PathLike[str] | EnvVar | None" = None,
    s3: "S3Resource | None" = None,
    folder: str | os.PathLike[str] = ".",
) -> Project:
    """Create a project from Python values instead of a project file.

    Args:
        layers: The settings of each layer, by the layer's name. They have the same keys as a
            `[layers.NAME]` table in the project file.
        database: The URL of a PostGIS database. By default the project uses the one that
            GEO_ASSETS_DATABASE_URL names, or else the embedded database.
        store: The folder or `s3://` URL in which tiles and records are stored. The default is the
            same as in a project file.
        s3: The dagster-aws resource whose endpoint and credentials are used for every bucket.
        folder: The folder to which relative paths refer.

    Returns:
        A project to pass to `project_definitions`, `build` or any other function of the API.

    Raises:
        GeoAssetsError: If a setting is invalid. An `EnvVar` is read only when the project is used,
            so one that is not set is reported then.
    """
    document = {"layers": {name: dict(settings) for name, settings in layers.items()}}
    file = Path(folder).resolve() / "define_project()"

    def resolve() -> Project:
        with_store = document if store is None else {**document, "store": _resolve(store)}
        project = make_project(with_store, file, None if s3 is None else _s3_access(s3))
        url = project.database if database is None else _resolve(database)
        return replace(project, database=url, from_file=False)

    if not any(map(_is_variable, [database, store, *(dict(s3).values() if s3 else ())])):
        return resolve()
    with_store = (
        document if store is None or _is_variable(store) else {**document, "store": _resolve(store)}
    )
    return DeferredProject(replace(make_project(with_store, file), from_file=False), resolve)


def _is_variable(value: object) -> bool:
    return hasattr(value, "env_var_name")


def _s3_access(s3: "S3Resource") -> S3Access:
    """Copy the settings that the resource and `S3Access` have in common."""
    # This imports Dagster, which is slow.
    from geo_assets.orchestration.dagster_internals.steps import resolve_env_vars

    for value in filter(_is_variable, dict(s3).values()):
        required_variable(value.env_var_name)
    resolved = resolve_env_vars(s3)
    names = {field.name for field in fields(S3Access)} & type(resolved).model_fields.keys()
    if "max_attempts" not in s3.model_fields_set:
        names.remove("max_attempts")  # The resource's default must not hide AWS's own setting.
    return S3Access(**{name: getattr(resolved, name) for name in names})


def _resolve(value: "str | os.PathLike[str] | EnvVar") -> str:
    """Return a text or a path as a string, or read the variable that an `EnvVar` names."""
    name = getattr(value, "env_var_name", None)
    return required_variable(name) if name else os.fspath(value)

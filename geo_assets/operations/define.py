"""A project that is defined in Python rather than in a file."""

import os
from collections.abc import Mapping
from dataclasses import fields, replace
from pathlib import Path
from typing import TYPE_CHECKING

from geo_assets.core.errors import ProjectError
from geo_assets.core.locations import S3Access
from geo_assets.project import Project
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
    """Each layer has the keys of the project file. Paths are relative to `folder`."""
    document: dict[str, object] = {"layers": {name: dict(one) for name, one in layers.items()}}
    if store is not None:
        document["store"] = _text(store)
    access = None
    if s3 is not None:
        resolved = s3.process_config_and_initialize()
        names = {field.name for field in fields(S3Access)} & type(resolved).model_fields.keys()
        if "max_attempts" not in s3.model_fields_set:
            names.remove("max_attempts")  # The resource's default must not hide AWS's setting.
        access = S3Access(**{name: getattr(resolved, name) for name in names})
    project = make_project(document, Path(folder).resolve() / "define_project()", access)
    url = project.database if database is None else _text(database)
    return replace(project, database=url, from_file=False)


def _text(value: "str | os.PathLike[str] | EnvVar") -> str:
    if not hasattr(value, "env_var_name"):
        return os.fspath(value)
    if text := os.environ.get(value.env_var_name):
        return text
    raise ProjectError(f"The environment variable {value.env_var_name} is not set.\nSet it.")

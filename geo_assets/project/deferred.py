"""Define a project whose database, store or credentials come from environment variables."""

import os
from collections.abc import Callable, Mapping

from geo_assets.core.errors import ProjectError
from geo_assets.core.locations import S3Access
from geo_assets.project.model import Layer, Project


class DeferredProject(Project):
    """A project that reads its environment variables each time that it needs them.

    Dagster loads definitions in processes that may lack the secrets of a run.
    """

    __slots__ = ("_outline", "_resolve")
    _outline: Project
    _resolve: Callable[[], Project]

    def __init__(self, outline: Project, resolve: Callable[[], Project]) -> None:
        """Take the project without the values of the variables, and a function that adds them."""
        values = {"path": outline.path, "from_file": outline.from_file}
        for name, value in {**values, "_outline": outline, "_resolve": resolve}.items():
            object.__setattr__(self, name, value)

    def __repr__(self) -> str:
        return f"DeferredProject({self._outline!r})"

    def __reduce__(self) -> tuple[type[Project], tuple[object, ...]]:
        """Pickle the project with the values that its variables have now."""
        values = (self.path, self.database, self.store, self.s3, self.layers, self.from_file)
        return Project, values

    @property
    def declared_layers(self) -> Mapping[str, Layer]:
        return self._outline.layers

    @property
    def database(self) -> str | None:
        return self._resolve().database

    @property
    def store(self) -> str:
        return self._resolve().store

    @property
    def s3(self) -> S3Access:
        return self._resolve().s3

    @property
    def layers(self) -> Mapping[str, Layer]:
        return self._resolve().layers


def required_variable(name: str) -> str:
    """Return the value of an environment variable. Raise ProjectError if it is unset or empty."""
    if text := os.environ.get(name):
        return text
    raise ProjectError(
        f"The environment variable {name} is not set.\n"
        "Set it for the project's runs and sensors, and for any program that uses the project."
    )

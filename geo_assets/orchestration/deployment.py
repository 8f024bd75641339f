"""Hold the options with which a project is fitted into a Dagster deployment."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from geo_assets.core.errors import ProjectError


@dataclass(frozen=True, slots=True)
class Deployment:
    """How a project's definitions are named, owned and started. `project_definitions` explains."""

    key_prefix: tuple[str, ...] = ()
    resource_prefix: str = ""
    owners: Sequence[str] = ()
    run_tags: Mapping[str, str] = field(default_factory=dict)
    sensors_running: bool = True

    @classmethod
    def of(
        cls,
        key_prefix: str | Sequence[str] | None,
        resource_prefix: str | None,
        owners: Sequence[str] | None,
        run_tags: Mapping[str, str] | None,
        sensors_running: bool,
    ) -> "Deployment":
        """Check the options as a user gave them, and fill in their defaults."""
        resource_parts = _parts(key_prefix if resource_prefix is None else resource_prefix)
        if identifier(*resource_parts)[:1].isdigit():
            raise ProjectError(
                f"The prefix {resource_parts[0]!r} starts with a digit, which Dagster does not "
                "allow in a resource's key.\nGive a resource_prefix that starts with a letter."
            )
        all_owners = [owners] if isinstance(owners, str) else owners or ()
        return cls(
            _parts(key_prefix),
            identifier(*resource_parts),
            all_owners,
            run_tags or {},
            sensors_running,
        )

    def resource_key(self, name: str) -> str:
        """Return the key under which one of the project's resources is defined."""
        return f"{self.resource_prefix}_{name}" if self.resource_prefix else name


def _parts(prefix: str | Sequence[str] | None) -> tuple[str, ...]:
    """Split a prefix at its slashes. Raise ProjectError if Dagster would refuse it in a name."""
    texts = [prefix] if isinstance(prefix, str) else prefix or ()
    parts = tuple(part for text in texts for part in text.split("/") if part)
    for part in parts:
        if not re.fullmatch(r"[A-Za-z0-9_][A-Za-z0-9_-]{0,62}", part):
            raise ProjectError(
                f"{part!r} cannot be part of a prefix.\n"
                'Use up to 63 characters from A-Z, a-z, 0-9, "_" and "-", with "/" between parts.'
            )
    return parts


def identifier(*parts: str) -> str:
    """Join parts into the name of a job, a sensor, a group or a resource, which has no hyphen."""
    return "_".join(parts).replace("-", "_")

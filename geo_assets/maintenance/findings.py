"""Collect the problems that `verify` finds."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

Kind = Literal["missing", "extra", "wrong"]
Subject = Literal["object", "row", "scene", "file", "manifest", "journal", "dataset"]

_MOST_SHOWN = 100


@dataclass(frozen=True, slots=True)
class Finding:
    """One thing that is missing, has the wrong contents or should not exist."""

    kind: Kind
    subject: Subject
    layer: str | None
    """The layer that it belongs to, or None if it belongs to the whole project."""
    where: str
    """The name, path or tile address that identifies it."""


@dataclass(slots=True)
class Findings:
    """A count of all findings, with the first 100 of each category."""

    counts: Counter[str] = field(default_factory=Counter)
    """The number of findings by kind and subject, such as "missing object"."""
    shown: list[Finding] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    """Sentences about what could not be checked or repaired."""

    def add(self, findings: Iterable[Finding]) -> None:
        """Count the findings, and keep each one unless its category is full."""
        for finding in findings:
            self.counts[category := f"{finding.kind} {finding.subject}"] += 1
            if self.counts[category] <= _MOST_SHOWN:
                self.shown.append(finding)

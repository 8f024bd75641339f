"""What `verify` finds."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

Kind = Literal["missing", "extra", "wrong"]
Subject = Literal["object", "row", "scene", "file", "manifest", "journal", "dataset"]

_MOST_SHOWN = 100


@dataclass(frozen=True, slots=True)
class Finding:
    kind: Kind
    subject: Subject
    layer: str | None
    where: str


@dataclass(slots=True)
class Findings:
    """All are counted, and the first of each sort are kept."""

    counts: Counter[str] = field(default_factory=Counter)
    """By kind and subject, such as "missing object"."""
    shown: list[Finding] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    """On what could not be checked or mended."""

    def add(self, findings: Iterable[Finding]) -> None:
        for finding in findings:
            self.counts[sort := f"{finding.kind} {finding.subject}"] += 1
            if self.counts[sort] <= _MOST_SHOWN:
                self.shown.append(finding)

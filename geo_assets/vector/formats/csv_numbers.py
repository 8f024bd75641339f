"""Tell which columns of a CSV file hold numbers, and whether a comma or a point marks decimals."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from geo_assets.sources.scene_errors import UnusableScene

_OTHER = {".": ",", ",": "."}
_SPACES = "\u00a0\u202f"
"""The no-break spaces with which some languages separate thousands."""
_NUMBER = {
    mark: re.compile(
        rf"-?(0|[1-9][0-9]{{0,17}}|[1-9][0-9]{{0,2}}([{other}{_SPACES}][0-9]{{3}}){{1,5}})"
        rf"([{mark}][0-9]+)?([eE][-+][0-9]{{1,3}})?"
    )
    for mark, other in _OTHER.items()
}
"""A code with a leading zero or a plus sign is not a number."""
_PLAIN = {mark: str.maketrans(mark, ".", other + _SPACES) for mark, other in _OTHER.items()}


@dataclass(slots=True)
class ColumnGuess:
    """What the cells of a column that have been seen so far allow."""

    marks: set[str] = field(default_factory=lambda: set(_OTHER))
    """The decimal marks under which every cell is a number."""
    example: str | None = None
    """A cell that has a comma or a point."""

    def see(self, cells: Iterable[str]) -> None:
        distinct = {cell.strip() for cell in cells} - {""} if self.marks else set()
        self.marks = {mark for mark in self.marks if all(map(_NUMBER[mark].fullmatch, distinct))}
        if self.marks and not self.example:
            self.example = min(
                (cell for cell in distinct if "." in cell or "," in cell), default=None
            )


def decimal_marks(
    guesses: Mapping[str, ColumnGuess], delimiter: str, setting: str | None, section: str
) -> dict[str, str]:
    """Return the decimal mark of each column of numbers.

    Raises:
        UnusableScene: If a column such as "1,234" could be read in two ways.
    """
    if setting:
        return {name: setting for name, guess in guesses.items() if setting in guess.marks}
    certain = {name: min(guess.marks) for name, guess in guesses.items() if len(guess.marks) == 1}
    evidence, marks = set(certain.values()), dict(certain)
    for name, guess in guesses.items():
        if len(guess.marks) < 2:
            continue
        # Programs that separate with commas write decimal points, and others decimal commas.
        usual = "." if delimiter == "," else ","
        if len(evidence) == 1 or not guess.example:
            marks[name] = min(evidence, default=".")
        elif usual in guess.example and delimiter in ",;" and not evidence:
            marks[name] = usual
        else:
            raise UnusableScene(
                f"has numbers such as {guess.example} in column {name}, whose mark may separate "
                f'decimals or thousands.\nSet decimal = "." or "," under {section}.'
            )
    return marks


def parse_number(cell: str, mark: str) -> int | float | None:
    """Parse a cell, which may be empty. Raises ValueError if it is not a number."""
    if not (text := cell.strip().translate(_PLAIN[mark])):
        return None
    return int(text) if text.lstrip("-").isdigit() else float(text)

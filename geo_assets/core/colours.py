"""Parse the colours in a project file and in GDAL's colour files."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass

Colour = tuple[int, int, int, int]
"""Red, green, blue and alpha."""

_NAMED = {
    "white": "#ffffff",
    "black": "#000000",
    "red": "#ff0000",
    "green": "#00ff00",
    "blue": "#0000ff",
    "yellow": "#ffff00",
    "magenta": "#ff00ff",
    "cyan": "#00ffff",
    "aqua": "#00bfbf",
    "grey": "#bfbfbf",
    "gray": "#bfbfbf",
    "orange": "#ff7f00",
    "brown": "#bf7f3f",
    "purple": "#7f00ff",
    "violet": "#7f00ff",
    "indigo": "#007fff",
    "transparent": "#00000000",
}
"""The colour names that `gdaldem` accepts, with the values that it gives them."""
_DECIMAL_COMMA = re.compile(r"\s*-?\d+,\d+%?[\s;:]+[\w#]")
"""Matches a value with a decimal comma. GDAL would read its decimals as the red channel."""


@dataclass(frozen=True, slots=True)
class Legend:
    """The colour of each class."""

    colours: Mapping[float, Colour]
    other: Colour | None = None
    """The colour of values that are not listed. If it is None, such a value is an error."""


def parse_colour(value: object) -> Colour:
    """Parse a colour name, a hexadecimal colour or a list of channels.

    Raises:
        ValueError: If the value is not a colour. The message gives the remedy.
    """
    channels = value
    if isinstance(value, str):
        text = _NAMED.get(value.lower(), value)
        if re.fullmatch(r"#[0-9a-fA-F]{3}", text):
            channels = [17 * int(digit, 16) for digit in text[1:]]
        elif re.fullmatch(r"#([0-9a-fA-F]{2}){3,4}", text):
            channels = list(bytes.fromhex(text[1:]))
    sized = isinstance(channels, list) and len(channels) in (3, 4)
    if not isinstance(channels, list) or not sized or not all(map(_is_byte, channels)):
        raise ValueError('give a colour as "#rrggbb", "#rrggbbaa" or [red, green, blue]')
    red, green, blue, alpha, *_ = *channels, 255
    return red, green, blue, alpha


def colour_text(colour: Colour) -> str:
    """Format a colour as `#rrggbb`, or as `#rrggbbaa` if it is not opaque."""
    return "#" + bytes(colour if colour[3] < 255 else colour[:3]).hex()


def parse_colour_file(data: bytes, span: list[float] | None = None) -> list[tuple[float, Colour]]:
    """Parse a `gdaldem color-relief` file into pairs of a value and a colour, sorted by value.

    Args:
        data: The content of the file.
        span: The values that 0% and 100% stand for.

    Raises:
        ValueError: If the file is invalid. The caller puts the file's name before the message.
    """
    entries = []
    for number, line in enumerate(data.decode("utf-8-sig", errors="replace").splitlines(), 1):
        words = re.findall(r"[^\s,:;]+", line)
        if not words or words[0].startswith(("#", "/")) or words[0].lower() in ("nv", "nan"):
            continue
        if words[0] == "INTERPOLATION":  # QGIS writes this header.
            if words[1:] == ["DISCRETE"]:
                raise ValueError("holds a discrete ramp.\nExport it as a linear or an exact one.")
            continue
        if words[0].endswith("%") and not span:
            raise ValueError(
                f"has a percentage on line {number}.\n"
                "Give the style a range = [LOW, HIGH] for it to be a percentage of."
            )
        try:
            if _DECIMAL_COMMA.match(line):
                raise ValueError(line)
            entries.append((_value(words[0], span), _colour(words[1:])))
        except ValueError:
            raise ValueError(
                f"has no value and colour on line {number}.\n"
                "Write it as `VALUE RED GREEN BLUE`, with a point for decimals, in UTF-8."
            ) from None
    if not entries:
        raise ValueError("holds no colours.\nWrite lines such as `100 46 154 88`.")
    return sorted(entries, key=lambda entry: entry[0])


def _is_byte(channel: object) -> bool:
    return type(channel) is int and 0 <= channel <= 255


def _value(word: str, span: list[float] | None) -> float:
    value = float(word.removesuffix("%"))
    if not math.isfinite(value):
        raise ValueError(word)
    return span[0] + value / 100 * (span[1] - span[0]) if span and word.endswith("%") else value


def _colour(words: list[str]) -> Colour:
    if words and not words[0].isdecimal():
        return parse_colour(words[0])
    has_alpha = len(words) > 3 and words[3].isdecimal()  # Any further words are a label.
    return parse_colour([*map(int, words[: 3 + has_alpha])])

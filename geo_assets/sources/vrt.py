"""A VRT's members: the files that hold its pixels, and so belong to its scene."""

import os
import posixpath
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from xml.etree import ElementTree

from geo_assets.core.locations import is_remote, shown
from geo_assets.sources.scene_errors import UnusableScene

MAX_DEPTH = 8
"""Of VRTs inside VRTs."""

_NAMING = ("sourcefilename", "sourcedataset")
_NOT_A_PATH = re.compile(r"/vsi|[A-Za-z]\w+:|<")
_READS_ELSEWHERE = re.compile(
    r"pixelfunction(code|language)|(geoloc|rpc)transformer|verticalshiftgrids|processingsteps"
)


def is_vrt(location: str) -> bool:
    return shown(location).lower().endswith(".vrt")


def members_named(location: str, text: bytes) -> list[str]:
    """Where the files lie that the VRT at the location names. Raises Unusable."""
    return list(dict.fromkeys(member for _, member in _members(location, _parse(text))))


def renamed(location: str, text: bytes, alias: Callable[[str], str]) -> bytes:
    """The VRT with each member under another name, beside it."""
    root = _parse(text)
    for element, member in _members(location, root):
        element.text, element.attrib = alias(member), {"relativeToVRT": "1"}
    return bytes(ElementTree.tostring(root, encoding="utf-8"))


def _parse(text: bytes) -> ElementTree.Element:
    try:
        return ElementTree.fromstring(text)
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise UnusableScene(
            f"is not valid XML: {error}.\nDeliver it again, or exclude it."
        ) from None


def _members(location: str, root: ElementTree.Element) -> Iterator[tuple[ElementTree.Element, str]]:
    for element in root.iter():
        tag = element.tag.lower()
        # GDAL takes an attribute for an element of the same name, in any case.
        hidden = [name for name in element.attrib if name.lower() in _NAMING]
        rooted = element.get("key", "").upper() == "ROOT_PATH"
        if (
            hidden
            or rooted
            or any(map(_READS_ELSEWHERE.fullmatch, (tag, *map(str.lower, element.attrib))))
        ):
            raise _beyond(f"<{element.tag}>")
        if tag in _NAMING:
            yield element, _resolve(location, (element.text or "").strip().replace("\\", "/"))


def _resolve(location: str, name: str) -> str:
    if not name or _NOT_A_PATH.match(name) or (is_remote(location) and name.startswith("/")):
        raise _beyond(shown(name) or "an empty name")
    if not is_remote(location):
        return os.path.normpath(Path(location).parent / name)
    scheme, host, path = re.split("://|/", shown(location), maxsplit=2)
    return f"{scheme}://{host}{posixpath.normpath(posixpath.join('/', path, '..', name))}"


def _beyond(what: str) -> UnusableScene:
    return UnusableScene(
        f"uses {what}, whose changes could not be followed.\n"
        "Name its members by their paths, or convert it with `gdal_translate`."
    )

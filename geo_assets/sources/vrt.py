"""Read and rewrite the paths of a VRT's members, which are the files that hold its pixels."""

import os
import posixpath
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from xml.etree import ElementTree

from geo_assets.core.locations import is_remote, shown
from geo_assets.sources.scene_errors import UnusableScene

MAX_DEPTH = 8
"""How deeply VRTs may be nested inside other VRTs."""

_PATH_TAGS = ("sourcefilename", "sourcedataset")
_NOT_A_PATH = re.compile(r"/vsi|[A-Za-z]\w+:|<")
"""The start of a GDAL virtual path, of a URL or a subdataset, or of an inline VRT."""
_READS_ELSEWHERE = re.compile(
    r"pixelfunction(code|language)|(geoloc|rpc)transformer|verticalshiftgrids|processingsteps"
)
"""The elements with which a VRT can run code, or read files that are not its members."""


def is_vrt(location: str) -> bool:
    return shown(location).lower().endswith(".vrt")


def members_named(location: str, text: bytes) -> list[str]:
    """Return the locations of a VRT's members, given the VRT's own location and its XML.

    Raises:
        UnusableScene: If the XML is invalid, or the VRT reads anything other than plain files.
    """
    return list(dict.fromkeys(member for _, member in _members(location, _parse(text))))


def renamed(location: str, text: bytes, alias: Callable[[str], str]) -> bytes:
    """Return the VRT's XML with each member's path replaced by the relative `alias(location)`."""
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
    """Yield each element that names a member, with the location of that member."""
    for element in root.iter():
        tag = element.tag.lower()
        # GDAL treats an attribute like a child element of the same name, and ignores case.
        attributes = [name.lower() for name in element.attrib]
        has_path_attribute = any(name in _PATH_TAGS for name in attributes)
        sets_root_path = element.get("key", "").upper() == "ROOT_PATH"
        reads_elsewhere = any(map(_READS_ELSEWHERE.fullmatch, (tag, *attributes)))
        if has_path_attribute or sets_root_path or reads_elsewhere:
            raise _untrackable(f"<{element.tag}>")
        if tag in _PATH_TAGS:
            yield element, _resolve(location, (element.text or "").strip().replace("\\", "/"))


def _resolve(location: str, name: str) -> str:
    """Return the location of a member. A relative path starts from the VRT's folder."""
    if not name or _NOT_A_PATH.match(name) or (is_remote(location) and name.startswith("/")):
        raise _untrackable(shown(name) or "an empty name")
    if not is_remote(location):
        return os.path.normpath(Path(location).parent / name)
    scheme, host, path = re.split("://|/", shown(location), maxsplit=2)
    return f"{scheme}://{host}{posixpath.normpath(posixpath.join('/', path, '..', name))}"


def _untrackable(feature: str) -> UnusableScene:
    return UnusableScene(
        f"uses {feature}, whose changes could not be followed.\n"
        "Refer to the VRT's members by plain paths, or convert it with `gdal_translate`."
    )

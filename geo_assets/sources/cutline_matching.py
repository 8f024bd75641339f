"""Match the polygons of a cutline to scenes, by a column that holds a name or a glob."""

import fnmatch
import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from pathlib import PurePosixPath

from geo_assets.core.errors import SourceError

MAX_OPEN_GLOBS = 1_000
"""The most globs that start with a wildcard. Each must be tried on every scene."""
_WILDCARD = re.compile(r"[*?[]")


def match_scenes(values: Collection[str], scene_names: Iterable[str]) -> dict[str, list[str]]:
    """Return the values that match each scene. A scene that none matches is left out.

    Raises:
        SourceError: If too many of the values start with a wildcard.
    """
    if (open_globs := sum(bool(_WILDCARD.match(value)) for value in values)) > MAX_OPEN_GLOBS:
        raise SourceError(
            f"The cutline has {open_globs:,} values that start with a wildcard; the limit is "
            f"{MAX_OPEN_GLOBS:,}.\nStart them with the start of a scene's name."
        )
    scenes_called = defaultdict[str, list[str]](list)
    for name in scene_names:
        for alias in _aliases(name):
            scenes_called[alias].append(name)
    aliases, matches = sorted(scenes_called), defaultdict[str, set[str]](set)
    for value in values:
        pattern = value.replace("\\", "/").removeprefix("./").rstrip("/")
        for alias in [pattern] if pattern in scenes_called else _globbed(aliases, pattern):
            for name in scenes_called[alias]:
                matches[name].add(value)
    return {name: sorted(found) for name, found in matches.items()}


def _aliases(name: str) -> set[str]:
    """Return a scene's name with and without its folders and its suffix, and its folders."""
    path = PurePosixPath(name)
    folders = [text for folder in path.parents[:-1] for text in (str(folder), folder.name)]
    return {name, name.removesuffix(path.suffix), path.name, path.stem, *folders}


def _globbed(aliases: list[str], pattern: str) -> Iterator[str]:
    """Yield those of the sorted aliases that match a glob."""
    if wildcard := _WILDCARD.search(pattern):
        prefix, glob = pattern[: wildcard.start()], re.compile(fnmatch.translate(pattern))
        first, last = (bisect_left(aliases, text) for text in (prefix, f"{prefix}\U0010ffff"))
        yield from filter(glob.match, aliases[first:last])

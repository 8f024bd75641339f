"""Choosing the column that names a feature."""

import re
from collections import defaultdict

from geo_assets.project import ResolvedLayer
from geo_assets.project.model import Choice
from geo_assets.sources.files import SceneFiles
from geo_assets.vector.formats.columns import column_texts, key_of
from geo_assets.vector.formats.opening import blaming, read_rows

_ROW_NUMBER = re.compile(r"(ogc_)?[fgo]id\W?\d*|objectid\W?\d*|index|row\w*", re.IGNORECASE)
_CODE = re.compile(
    r"code|fips|geocod|(geo|uu|gu)id|ags|insee|(^|_)(id|key|cd|nr|no|ref|iso)(_|$)", re.IGNORECASE
)
_NAME = re.compile(r"name|nome?|nombre|naam", re.IGNORECASE)


def propose_key(layer: ResolvedLayer, listing: list[SceneFiles]) -> list[Choice]:
    """A code before a name, text before numbers, long before short; never the number of a row."""
    if layer.settings.key:
        return []
    values, is_text, count = defaultdict[str, set[str | None]](set), {}, 0
    for files in listing:
        with blaming(files):
            rows = read_rows(files, layer)
            for name, column in rows.columns.items():
                if (_CODE.search(name) or _NAME.search(name)) and not _ROW_NUMBER.fullmatch(name):
                    values[name].update(map(key_of, column_texts(column, rows.dtypes[name])))
                    is_text[name] = rows.dtypes[name] == "object"
        count, numbering = count + len(rows.shapes), rows.numbering or ""
        if numbering in values and values[numbering] <= {*map(str, range(count + 1))}:
            del values[numbering]

    def merit(name: str) -> tuple[int, ...]:
        lengths = {len(key or "") for key in values[name]}
        return bool(_CODE.search(name)), is_text[name], len(lengths) == 1, min(lengths)

    unique = [name for name, keys in values.items() if len(keys - {None}) == count > 0]
    if not unique:
        return []
    reason = "it is unique; a feature must keep it from one delivery to the next"
    return [Choice("key", max(unique, key=merit), reason)]

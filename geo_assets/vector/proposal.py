"""Propose a vector layer's key, or a sublayer for each table of a file, for `init` to write."""

import re
from collections import defaultdict

from geo_assets.project import ResolvedLayer
from geo_assets.project.model import Choice
from geo_assets.project.vector_settings import SublayerSettings, with_sublayer_names
from geo_assets.sources.files import SceneFiles
from geo_assets.vector.formats.columns import column_texts, key_of
from geo_assets.vector.formats.opening import read_rows, reporting_errors, table_names

_ROW_NUMBER = re.compile(r"(ogc_)?[fgo]id\W?\d*|objectid\W?\d*|index|row\w*", re.IGNORECASE)
_CODE = re.compile(
    r"code|fips|geocod|(geo|uu|gu)id|ags|insee|(^|_)(id|key|cd|nr|no|ref|iso)(_|$)", re.IGNORECASE
)
_NAME = re.compile(r"name|nome?|nombre|naam", re.IGNORECASE)


def propose(layer: ResolvedLayer, listing: list[SceneFiles]) -> list[Choice]:
    """Return sublayers if the source is one file with several tables, and otherwise a key."""
    if layer.sublayers:
        return []
    with reporting_errors(listing[0]):
        tables = [] if listing[1:] else table_names(listing[0], layer)
    if len(tables) < 2:
        return propose_key(layer, listing)
    sublayers = []
    for table in tables:
        keys = propose_key(layer.with_choices(Choice("source_layer", table)), listing)
        settings = {"source_layer": table, **{choice.key: choice.value for choice in keys}}
        sublayers.append((table, SublayerSettings.model_validate(settings)))
    return [Choice("sublayers", with_sublayer_names(sublayers), "A sublayer for each table")]


def propose_key(layer: ResolvedLayer, listing: list[SceneFiles]) -> list[Choice]:
    """Return the best key column as a choice, or no choice if a key is set or no column suits.

    A column suits if its name suggests a code or a name, and if its values are unique and never
    null. Row numbers never suit, because they change between exports. Codes are preferred to names,
    then text to numbers, then values of one length to values of mixed lengths, and then longer
    values.
    """
    if layer.settings.key:
        return []
    values, is_text, count = defaultdict[str, set[str | None]](set), {}, 0
    for files in listing:
        with reporting_errors(files):
            for rows in read_rows(files, layer):
                for name, column in rows.columns.items():
                    is_suggestive = _CODE.search(name) or _NAME.search(name)
                    if (
                        is_suggestive
                        and name not in rows.technical
                        and not _ROW_NUMBER.fullmatch(name)
                    ):
                        values[name].update(map(key_of, column_texts(column, rows.dtypes[name])))
                        is_text[name] = rows.dtypes[name] == "object"
                count, id_column = count + len(rows.shapes), rows.id_column or ""
        if id_column in values and values[id_column] <= {*map(str, range(count + 1))}:
            del values[id_column]

    def rank(name: str) -> tuple[int, ...]:
        lengths = {len(key or "") for key in values[name]}
        return bool(_CODE.search(name)), is_text[name], len(lengths) == 1, min(lengths)

    unique = [name for name, keys in values.items() if len(keys - {None}) == count > 0]
    if not unique:
        return []
    reason = "this column is unique; each feature must keep its value in later deliveries"
    return [Choice("key", max(unique, key=rank), reason)]

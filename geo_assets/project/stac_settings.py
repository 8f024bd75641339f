"""The settings of a layer whose source is a STAC catalog."""

from typing import Annotated, Any

from pydantic import AfterValidator

_SEARCH_KEYS = ("collections", "ids", "bbox", "intersects", "datetime", "query", "filter", "limit")


def _search(parameters: dict[str, Any]) -> dict[str, Any]:
    if unknown := parameters.keys() - _SEARCH_KEYS:
        raise ValueError(f"{min(unknown)} is not one of {', '.join(_SEARCH_KEYS)}")
    return parameters


Search = Annotated[dict[str, Any], AfterValidator(_search)]

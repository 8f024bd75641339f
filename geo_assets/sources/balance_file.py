"""Read and write a layer's balance file, which holds a gain and an offset for each scene."""

import tomllib
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any

import tomlkit
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from geo_assets.core.errors import SourceError
from geo_assets.project.references import Reference
from geo_assets.sources.scene import Scene
from geo_assets.sources.scene_info import Balance

MAX_BYTES = 64 << 20
"""The largest balance file. It has room for about 300,000 scenes."""

_HEADER = """\
# The colour balance of each scene: value × gain + offset, for each band that is drawn.
# `geo-assets balance` adds to this file. You may edit the numbers.
# sha256 is the content that they were made for. Remove it to keep them for any content.
"""
_AS_LIST = BeforeValidator(lambda value: value if isinstance(value, list) else [value])
_Gain = Annotated[float, Field(gt=0, le=1e6)]
_Offset = Annotated[float, Field(ge=-1e12, le=1e12)]


class BalanceEntry(BaseModel):
    """One `[scenes."NAME"]` table."""

    model_config = ConfigDict(extra="forbid", frozen=True, strict=True)

    gain: Annotated[list[_Gain], _AS_LIST, Field(min_length=1)] = [1.0]
    offset: Annotated[list[_Offset], _AS_LIST, Field(min_length=1)] = [0.0]
    sha256: str | None = None

    def for_scene(self, scene: Scene, path: Path, layer_name: str) -> Balance | None:
        """Return the correction, or None if it changes nothing.

        Raises:
            SourceError: If the entry has numbers for other bands than the scene's.
        """
        channels = scene.facts.bands.channels
        if not {len(self.gain), len(self.offset)} <= {1, channels}:
            raise SourceError(
                f"The entry for {scene.name} in {path} does not fit the scene, of which "
                f"{channels} band{'s are' if channels > 1 else ' is'} drawn.\nGive one number for "
                f"each band, or run `geo-assets balance {layer_name} --all`."
            )
        is_neutral = (set(self.gain), set(self.offset)) == ({1}, {0})
        return None if is_neutral else Balance(tuple(self.gain), tuple(self.offset))

    def is_for(self, digest: bytes) -> bool:
        """Return whether the entry was made for a scene with this content."""
        return self.sha256 is None or self.sha256.lower() == digest.hex()


class _BalanceFile(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    scenes: dict[str, BalanceEntry] = {}


@lru_cache(4)
def load_balance(file: Reference) -> Mapping[str, BalanceEntry]:
    """Return the entries by their scenes' names. Raises SourceError if the file is invalid."""
    remedy = "Correct it, or write it again with `geo-assets balance LAYER --all`."
    if len(file.data) > MAX_BYTES:
        cause = f"it is larger than the limit of {MAX_BYTES >> 20} MB"
    else:
        try:
            return _BalanceFile.model_validate(tomllib.loads(file.data.decode("utf-8-sig"))).scenes
        except ValidationError as invalid:
            error = invalid.errors()[0]
            key = ".".join(part for part in error["loc"] if isinstance(part, str))
            reason = error["msg"].replace("Input should", "must")
            cause = f"{key} {'is not a known key' if 'extra' in error['type'] else reason}"
        except (ValueError, RecursionError) as invalid:
            cause = f"it is not TOML in UTF-8 ({invalid})"
    raise SourceError(f"{file.path} is not a valid balance file: {cause}.\n{remedy}")


def with_entries(file: Reference | None, entries: Mapping[str, BalanceEntry]) -> str:
    """Return the file's text with entries added or replaced. The rest stays as it was written."""
    text = file.data.decode("utf-8-sig").replace("\r\n", "\n") if file else _HEADER
    replaced = entries.keys() & load_balance(file).keys() if file else set()
    if replaced:
        document: Any = tomlkit.parse(text)
        for name in replaced:
            document["scenes"][name].update(entries[name].model_dump())
        text = tomlkit.dumps(document)
    # The tables are written as text, because tomlkit takes minutes to add 10,000 of them.
    tables = (
        f"\n[scenes.{tomlkit.string(name).as_string()}]\ngain = {entry.gain}\n"
        f'offset = {entry.offset}\nsha256 = "{entry.sha256}"\n'
        for name, entry in sorted(entries.items())
        if name not in replaced
    )
    return text.rstrip("\n") + "\n" + "".join(tables)

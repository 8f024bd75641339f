"""Define `Scene`: one input of a layer, after it has been listed, hashed and inspected."""

from collections.abc import Iterable
from dataclasses import astuple, dataclass
from datetime import datetime
from typing import Generic, cast

from typing_extensions import TypeVar

from geo_assets.core.keys import canonical_json, sha256
from geo_assets.sources.files import SceneFiles
from geo_assets.sources.scene_info import RasterInfo, SceneInfo

Info_co = TypeVar("Info_co", bound=SceneInfo, default=RasterInfo, covariant=True)


@dataclass(frozen=True, slots=True)
class Scene(Generic[Info_co]):
    """One input of a layer. Without a type argument, it is a raster scene."""

    files: SceneFiles
    digest: bytes
    """The digest of the contents of its files."""
    facts: Info_co
    """What inspecting the files found."""

    @property
    def name(self) -> str:
        return self.files.name

    @property
    def acquired_at(self) -> datetime | None:
        """The acquisition time from the scene's catalog or name, or else from its tags."""
        tagged = self.facts.acquired
        return self.files.acquired_at or (datetime.fromisoformat(tagged) if tagged else None)


def content_key(scene: Scene) -> bytes:
    """Return the digest that represents a raster scene in the work keys of its tiles.

    This is the scene's own digest, combined with everything else that affects all of its pixels:
    datum transformations, lossy decoders, traced outlines and its balance.
    """
    others: list[object] = [scene.facts.transformation, scene.facts.decoders]
    if treatment := scene.facts.treatment:
        outlines = astuple(treatment.tracing)[1:] if treatment.tracing else ()
        if any(outlines) or treatment.balance:
            others += [[*filter(None, outlines)], treatment.balance and astuple(treatment.balance)]
    return sha256(scene.digest + canonical_json(others)) if any(others) else scene.digest


AnyScene = Scene[SceneInfo]
InfoT = TypeVar("InfoT", bound=SceneInfo)


def of_kind(info_type: type[InfoT], scenes: Iterable[AnyScene]) -> list[Scene[InfoT]]:
    """Return only the raster scenes or only the vector scenes, as `info_type` says."""
    return [cast("Scene[InfoT]", scene) for scene in scenes if isinstance(scene.facts, info_type)]

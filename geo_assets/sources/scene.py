"""A scene that has been listed, hashed and inspected."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import Generic, cast

from typing_extensions import TypeVar

from geo_assets.core.keys import canonical_json, sha256
from geo_assets.sources.files import SceneFiles
from geo_assets.sources.scene_info import RasterInfo, SceneInfo

Facts_co = TypeVar("Facts_co", bound=SceneInfo, default=RasterInfo, covariant=True)


@dataclass(frozen=True, slots=True)
class Scene(Generic[Facts_co]):
    """One input of a layer: by default, a raster."""

    files: SceneFiles
    digest: bytes
    facts: Facts_co

    @property
    def name(self) -> str:
        return self.files.name

    @property
    def acquired_at(self) -> datetime | None:
        """From its catalog or its name, or else from its tags."""
        tagged = self.facts.acquired
        return self.files.acquired_at or (datetime.fromisoformat(tagged) if tagged else None)


def content_key(scene: Scene) -> bytes:
    """Return what stands for a raster scene in work keys.

    That is its digest, unless the pixels or their place depend on something besides its files.
    """
    facts = scene.facts
    others = [facts.transformation, facts.decoders]
    return sha256(scene.digest + canonical_json(others)) if any(others) else scene.digest


AnyScene = Scene[SceneInfo]
G = TypeVar("G", bound=SceneInfo)


def of_kind(kind: type[G], scenes: Iterable[AnyScene]) -> list[Scene[G]]:
    return [cast("Scene[G]", scene) for scene in scenes if isinstance(scene.facts, kind)]

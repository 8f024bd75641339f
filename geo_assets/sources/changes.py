"""What differs between two states of a layer's scenes."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import NamedTuple

from geo_assets.core.geometry.datums import transformation_digest
from geo_assets.core.grid import Grid
from geo_assets.sources.scene import AnyScene
from geo_assets.sources.scene_info import SceneInfo


class ChangedNames(NamedTuple):
    """The names of the scenes that changed or, in a vector layer, the keys of the features."""

    added: list[str]
    changed: list[str]
    withdrawn: list[str]


class Losses(NamedTuple):
    """How much of a layer has gone without a replacement."""

    lost: int
    before: int
    unit: str
    """What is counted, in the plural."""


@dataclass(frozen=True, slots=True)
class SceneChanges:
    """By name: a renamed scene is withdrawn under one and added under another."""

    added: tuple[AnyScene, ...]
    corrected: tuple[AnyScene, ...]
    withdrawn: tuple[AnyScene, ...]
    moved: tuple[AnyScene, ...]
    """The same name and content at another URI, as when the whole source has moved."""
    reread: tuple[AnyScene, ...]
    """The same file, understood differently: under a new recipe, time or derivation."""

    def __bool__(self) -> bool:
        return bool(self.added or self.corrected or self.withdrawn or self.moved or self.reread)

    @property
    def names(self) -> ChangedNames:
        groups = self.added, self.corrected, self.withdrawn
        return ChangedNames(*([scene.name for scene in scenes] for scenes in groups))

    def losses(self, scenes_before: int) -> Losses:
        """Count the withdrawn scenes that did not come back under another name."""
        arrived = Counter(scene.digest for scene in (*self.added, *self.corrected))
        lost = Counter(scene.digest for scene in self.withdrawn) - arrived
        return Losses(lost.total(), scenes_before, "scenes")


def compare_scenes(before: Sequence[AnyScene], now: Sequence[AnyScene]) -> SceneChanges:
    old = {scene.name: scene for scene in before}
    names = {scene.name for scene in now}
    kept = [(old[scene.name], scene) for scene in now if old.get(scene.name, scene) != scene]
    same = [(was, new) for was, new in kept if was.digest == new.digest]
    return SceneChanges(
        added=tuple(scene for scene in now if scene.name not in old),
        corrected=tuple(new for was, new in kept if was.digest != new.digest),
        withdrawn=tuple(scene for scene in before if scene.name not in names),
        moved=tuple(new for was, new in same if was.files.uri != new.files.uri),
        reread=tuple(
            new
            for was, new in same
            if was.files.uri == new.files.uri and _understanding(was) != _understanding(new)
        ),
    )


def datum_grids_changed(info: SceneInfo, grid: Grid) -> bool:
    """Return whether PROJ would now place the scene differently than when it was inspected."""
    return bool(info.crs) and info.transformation != transformation_digest(info.crs, grid.crs)


def _understanding(scene: AnyScene) -> object:
    return scene.facts, scene.acquired_at, scene.files.dataset


def disturbed(before: Sequence[AnyScene], now: Sequence[AnyScene]) -> list[AnyScene]:
    """The scenes, old and new, under which a tile's key may have changed.

    The others have the same content and the same order among themselves, whatever their names.
    """
    matcher = SequenceMatcher(
        a=[(scene.digest, scene.facts) for scene in before],
        b=[(scene.digest, scene.facts) for scene in now],
        autojunk=False,
    )
    return [
        scene
        for verdict, old_start, old_end, new_start, new_end in matcher.get_opcodes()
        if verdict != "equal"
        for scene in (*before[old_start:old_end], *now[new_start:new_end])
    ]

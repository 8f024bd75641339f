"""Compare a layer's scenes before and after a change to its source."""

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

    added: Sequence[str]
    changed: Sequence[str]
    withdrawn: Sequence[str]


class Losses(NamedTuple):
    """How many of a layer's scenes or features have gone without a replacement."""

    lost: int
    before: int
    """How many the layer had before the change."""
    unit: str
    """The word for what is counted: "scenes", or "features" with their sublayer."""


@dataclass(frozen=True, slots=True)
class SceneChanges:
    """The scenes that differ between two listings.

    Scenes are matched by name, so a renamed scene counts as one withdrawn and one added.
    """

    added: tuple[AnyScene, ...]
    corrected: tuple[AnyScene, ...]
    """Scenes that have the same name and different content."""
    withdrawn: tuple[AnyScene, ...]
    moved: tuple[AnyScene, ...]
    """Scenes that have the same name and content at a new URI, as when the source has moved."""
    reread: tuple[AnyScene, ...]
    """Scenes whose files are the same, but whose `SceneInfo`, time or lineage record is new."""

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
    """Return the scenes that were added, corrected, withdrawn, moved or read differently."""
    old_by_name = {scene.name: scene for scene in before}
    names = {scene.name for scene in now}
    pairs = ((old_by_name.get(scene.name, scene), scene) for scene in now)
    differing = [(old, new) for old, new in pairs if old != new]
    same_content = [(old, new) for old, new in differing if old.digest == new.digest]
    return SceneChanges(
        added=tuple(scene for scene in now if scene.name not in old_by_name),
        corrected=tuple(new for old, new in differing if old.digest != new.digest),
        withdrawn=tuple(scene for scene in before if scene.name not in names),
        moved=tuple(new for old, new in same_content if old.files.uri != new.files.uri),
        reread=tuple(
            new
            for old, new in same_content
            if old.files.uri == new.files.uri and _metadata(old) != _metadata(new)
        ),
    )


def datum_grids_changed(info: SceneInfo, grid: Grid) -> bool:
    """Return whether PROJ would now place the scene differently than when it was inspected."""
    return bool(info.crs) and info.transformation != transformation_digest(info.crs, grid.crs)


def _metadata(scene: AnyScene) -> object:
    return scene.facts, scene.acquired_at, scene.files.dataset


def disturbed(before: Sequence[AnyScene], now: Sequence[AnyScene]) -> list[AnyScene]:
    """Return the old and new scenes whose footprints cover every tile that may have a new key.

    Both arguments are in mosaic order. A scene is left out if it has kept its content and its
    order among the other scenes that are left out, even if it has been renamed.
    """
    matcher = SequenceMatcher(
        a=[(scene.digest, scene.facts) for scene in before],
        b=[(scene.digest, scene.facts) for scene in now],
        autojunk=False,
    )
    return [
        scene
        for operation, old_start, old_end, new_start, new_end in matcher.get_opcodes()
        if operation != "equal"
        for scene in (*before[old_start:old_end], *now[new_start:new_end])
    ]

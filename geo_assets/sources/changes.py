"""What differs between two states of a layer's scenes."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher

from geo_assets.sources.scene import AnyScene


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
    def lost(self) -> int:
        """How many withdrawn scenes did not come back under another name."""
        arrived = Counter(scene.digest for scene in (*self.added, *self.corrected))
        return (Counter(scene.digest for scene in self.withdrawn) - arrived).total()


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

"""Spare a poll from asking for the version of every remote file that a catalog names.

A poll only has to notice that something has changed. The ingestion that follows asks for every
file, as `build` and `status` do.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from geo_assets.core.locations import shown
from geo_assets.sources.files import SceneFiles, SourceFile

FILES_PER_POLL = 32
"""A poll asks for at most this many known files, and this many new or updated ones."""
_LONG_AGO = datetime.fromtimestamp(0, UTC)


@dataclass(frozen=True, slots=True)
class KnownFiles:
    """The scenes as they were last ingested, and how far earlier polls have got in checking."""

    load_scenes: Callable[[], Iterable[SceneFiles]]
    checked: int

    def of_sublayer(self, name: str) -> "KnownFiles":
        """Return the scenes of one sublayer, under the names that its own source gives them."""

        def load_scenes() -> Iterable[SceneFiles]:
            own = (scene for scene in self.load_scenes() if scene.name.startswith(f"{name}/"))
            return (replace(scene, name=scene.name.partition("/")[2]) for scene in own)

        return KnownFiles(load_scenes, self.checked)

    def assume(self, updated_at: Mapping[str, datetime | None]) -> dict[str, SceneFiles]:
        """Describe the files that this poll will not ask for, by their location.

        Successive polls take turns through the known files, so they also find a file that was
        replaced while its item stayed the same.

        Args:
            updated_at: When the catalog last updated each remote file's item, by the file's
                location without a signature.
        """
        known = {
            location: replace(scene, rasters=(file,), sidecars=(), members=())
            for scene in self.load_scenes()
            for file in scene.rasters
            if (location := shown(file.location)) in updated_at
            and updated_at[location] in (None, scene.modified_at)
        }
        in_turn = sorted(known)
        for offset in range(min(FILES_PER_POLL, len(in_turn))):
            del known[in_turn[(self.checked + offset) % len(in_turn)]]
        new = sorted(updated_at.keys() - in_turn)
        return known | {location: _unseen(location) for location in new[FILES_PER_POLL:]}


def _unseen(location: str) -> SceneFiles:
    """Describe a file with a version that no ingested file has."""
    return SceneFiles("", (SourceFile(location, "unknown", 0),), (), _LONG_AGO, _LONG_AGO)

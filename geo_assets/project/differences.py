"""Name the settings in which two revisions of a layer differ."""

from collections.abc import Mapping
from typing import NamedTuple

from geo_assets.core.grid import Layout
from geo_assets.core.keys import Recipe


class RevisionSettings(NamedTuple):
    """All that a revision records of a layer's settings."""

    recipe: Recipe
    layout: Layout
    references: Mapping[str, bytes]
    """The digests of the references by their kinds. Those in the recipe may be left out."""

    def changed_since(self, earlier: "RevisionSettings") -> set[str]:
        """Return the project file's names of the settings that differ.

        A reference goes by its kind, such as "cutline". An upgrade may change "renderer" and
        "libraries".
        """
        before, now = earlier._by_name(), self._by_name()
        changed = {key for key in before | now if before.get(key) != now.get(key)}
        # Format version 1 did not record the libraries.
        return changed if earlier.recipe.libraries else changed - {"libraries"}

    def _by_name(self) -> dict[str, object]:
        settings, layout = self.recipe.settings(), self.layout
        settings |= settings.pop("references", {})
        if sublayers := settings.pop("sublayers", None):
            settings |= {f"sublayers.{sublayer['name']}": sublayer for sublayer in sublayers}
            settings["sublayers"] = [sublayer["name"] for sublayer in sublayers]
        settings |= {kind: digest.hex() for kind, digest in self.references.items()}
        return settings | {
            "grid": (settings["grid"], settings.pop("matrices", None)),
            "zoom": (layout.min_zoom, layout.top_zoom),
            "block_zoom": layout.block_zoom,
            "order": layout.mosaic_order,
        }

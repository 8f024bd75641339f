"""Find the scenes for which a layer's cutline or balance file has nothing, and the reverse."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from geo_assets.core.wording import abbreviated
from geo_assets.project import ResolvedLayer
from geo_assets.sources.cutline_matching import match_scenes
from geo_assets.sql import Connection, run

_EMPTY = "010600000000000000"
"""An empty multipolygon in hex WKB."""


@dataclass(frozen=True, slots=True)
class MosaicReport:
    """What a user should check in a layer's cutline and balance file. Each list is sorted."""

    without_polygon: Sequence[str] = ()
    """The scenes that match no polygon of the cutline, and so are drawn whole."""
    without_scene: Sequence[str] = ()
    """The values in the cutline's column that match no scene."""
    without_balance: Sequence[str] = ()
    """The scenes that have no entry in the balance file, and so keep their colours."""
    outdated_balance: Sequence[str] = ()
    """The scenes whose content has changed since their entries were made, which still apply."""
    all_collar: Sequence[str] = ()
    """The scenes in which nothing but collar was found."""

    def warnings(self, layer_name: str) -> Iterator[str]:
        """Yield a message with a remedy for each list that is not empty."""
        balance = f"Run `geo-assets balance {layer_name}`."
        messages = (
            (
                self.without_polygon,
                "Drawn whole, since no polygon of the cutline matches",
                "Give each a polygon, or add it to exclude.",
            ),
            (
                self.without_scene,
                "Polygons of the cutline that match no scene",
                "Give each a scene's name, a folder or a glob.",
            ),
            (self.without_balance, "No entry in the balance file", balance),
            (
                self.outdated_balance,
                "Changed since the entry in the balance file was made",
                balance,
            ),
            (
                self.all_collar,
                "Not drawn, since nothing but collar was found",
                "Lower the tolerance of collar, or add each to exclude.",
            ),
        )
        for names, finding, remedy in messages:
            if names:
                yield f"{finding}: {abbreviated([name or '(empty)' for name in names])}.\n{remedy}"


def mosaic_report(connection: Connection, layer: ResolvedLayer) -> MosaicReport | None:
    """Compare the newest revision's scenes with the layer's files. Return None if all agree."""
    if not (layer.settings.collar or layer.scene_references):
        return None
    rows = run(connection, "scene_pictures", layer=layer.name).fetchall()
    digests = {row.name: row.sha256 for row in rows}
    names = sorted(digests)
    lists = {"all_collar": sorted(row.name for row in rows if row.picture == _EMPTY)}
    # The readers are imported late, because they are slow to import and few layers need them.
    if column := layer.settings.cutline_column:
        from geo_assets.sources.cutline import load_cutline

        cutline = load_cutline(layer.references["cutline"], layer.recipe.load_grid(), column)
        matches = match_scenes(cutline.polygons, names)
        lists["without_polygon"] = [name for name in names if name not in matches]
        lists["without_scene"] = sorted(set(cutline.polygons).difference(*matches.values()))
    if file := layer.references.get("balance"):
        from geo_assets.sources.balance_file import load_balance

        entries = load_balance(file)
        lists["without_balance"] = [name for name in names if name not in entries]
        lists["outdated_balance"] = [
            name for name in names if name in entries and not entries[name].is_for(digests[name])
        ]
    return MosaicReport(**lists) if any(lists.values()) else None

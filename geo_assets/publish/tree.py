"""Write a release as z/x/y files, changing only the files that differ."""

from dataclasses import dataclass, replace

from geo_assets.core.grid import Tile
from geo_assets.core.progress import Task
from geo_assets.publish import shards
from geo_assets.publish.marker import Marker
from geo_assets.publish.marking import begin_update, finish_update
from geo_assets.publish.repair import check_unmarked, refuse_another_project, repair_tree
from geo_assets.publish.target import Target, file_name
from geo_assets.publish.target_state import TargetState
from geo_assets.publish.tile_copy import TileCopy
from geo_assets.publish.writers import WriteRequest
from geo_assets.sql import fetch_one, run
from geo_assets.sql.addresses import address_of, as_columns


class TreeWriter:
    """The `Writer` for a folder or a bucket."""

    def write(self, request: WriteRequest) -> int:
        target, store = request.target, request.store
        release, state = request.release, request.state
        if state.marker and state.has_unknown_tiles:
            if state.origin == "another project":
                refuse_another_project(target, state.marker)
            repair_tree(target, store, release, state.marker.scope)
            return 0
        if state.origin == "no marker":
            agrees, scope = check_unmarked(target, state)
            if not agrees:
                repair_tree(target, store, release, scope)
                return 0
        if state.low == state.high == release:  # Only the marker or the TileJSON is out of date.
            begun = begin_update(target, release, release)
            if not (state.marker and state.marker.settings):  # A publish was interrupted.
                target.backend.remove_drafts()
            finish_update(target, release, begun)
            return 0
        return _Update(TileCopy(target, store, release, state.low, state.high), state).run()


WRITER = TreeWriter()


@dataclass(frozen=True, slots=True)
class _Update:
    """Brings a whole tree to one release."""

    copy: TileCopy
    state: TargetState

    @property
    def target(self) -> Target:
        return self.copy.target

    def run(self) -> int:
        """Update the tree. If this is its first filling, return the number of foreign tiles."""
        copy, target, title = self.copy, self.target, f"Publishing {self.target.layer.name}"
        (after, until), foreign = copy.span, 0
        between = {"layer": target.layer.name, "after": after, "until": until}
        count = fetch_one(
            target.connection, "count_tiles_touched", **between, most=shards.TILES_AT_ONCE + 1
        ).tiles
        is_large = count > shards.TILES_AT_ONCE
        if resumed := self._interrupted_shards():
            begun, is_new = resumed
        else:
            is_new = target.backend.is_empty()
            # Shards are surveyed as they are written, unless the tree may be someone else's.
            survey = None if is_new or (is_large and copy.low) else copy.survey()
            begun = begin_update(target, *copy.span)
            if not copy.low and survey:
                foreign = len(survey.foreign) + self._clear_other_layers()
            if is_large:
                shards.plan_shards(copy, is_new=is_new)
            else:
                copy.write(survey, Task(title, count).advance)
        if is_large:
            task = Task(title, shards.unwritten_tiles(target.connection, [target.location]))
            shards.write_shards(target, copy.store, task.advance, wait=True)
            task.finish()
        if is_large or copy.low != copy.high or not (copy.low or is_new):
            target.backend.remove_drafts()
        if not is_new:
            self._clear_other_formats()
        finish_update(target, copy.release, begun)
        return foreign

    def _interrupted_shards(self) -> tuple[Marker, bool] | None:
        """If this same update was interrupted, return its marker and whether the tree was new."""
        copy, marker = self.copy, self.state.marker
        row = run(
            self.target.connection, "shards_of_target", target=self.target.location
        ).fetchone()
        if not (row and marker) or (row.layer, row.release) != (
            self.target.layer.name,
            copy.release,
        ):
            return None
        planned = replace(copy, low=row.low, high=row.high).span
        if not planned == copy.span == (marker.oldest_release, marker.release):
            return None
        # Someone may have removed the finished files since, or added files of their own.
        samples = (file_name(Tile(*address), copy.format) for address in row.samples or ())
        if not all(map(self.target.backend.size, samples)):
            return None
        run(self.target.connection, "distrust_shards", target=self.target.location)
        return marker, row.is_new

    def _clear_other_layers(self) -> int:
        """Delete tiles that another layer of this project left, for example before a rename.

        Returns:
            The number of tiles outside the layer that this project did not make. They are kept.
        """
        target, foreign = self.target, 0
        for column in target.columns():
            present = {
                tile for tile, name, _ in target.files_in(column) if self._has_format(tile, name)
            }
            where = {
                "layer": target.layer.name,
                "release": self.copy.span[1],
                **as_columns(present),
            }
            outside = [*map(address_of, run(target.connection, "addresses_outside_layer", **where))]
            names = ((tile, file_name(tile, self.copy.format)) for tile in outside)
            ours = [name for tile, name in names if target.is_ours(tile, name)]
            target.backend.delete(ours)
            foreign += len(outside) - len(ours)
        return foreign

    def _clear_other_formats(self) -> None:
        """Delete our tiles from before a change of format, if there may be any."""
        target, (low, high) = self.target, self.copy.span
        between = {"layer": target.layer.name, "low": low, "high": high}
        if low and fetch_one(target.connection, "count_formats", **between).formats == 1:
            return
        for column in target.columns():
            target.backend.delete(
                [
                    name
                    for tile, name, _ in target.files_in(column)
                    if not self._has_format(tile, name) and target.is_ours(tile, name)
                ]
            )

    def _has_format(self, tile: Tile, name: str) -> bool:
        """Return whether a tile's file has the extension of the release's format."""
        return name == file_name(tile, self.copy.format)

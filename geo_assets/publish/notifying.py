"""Run a layer's `on_publish` command, and give it the URLs that have changed."""

import os
import shlex
import signal
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from geo_assets.core.errors import GeoAssetsError
from geo_assets.core.temporary import temporary_folder
from geo_assets.ledger.notifications import Move
from geo_assets.ledger.periods import has_scenes
from geo_assets.ledger.releases import Release, choose_release
from geo_assets.project import Layer
from geo_assets.publish.changes import changed_files
from geo_assets.publish.description import describe
from geo_assets.publish.map_style import STYLE_NAME
from geo_assets.publish.tilejson import FILE_NAME, metadata
from geo_assets.sql import Connection

_OUTPUT_SHOWN = 2000


class CommandFailed(GeoAssetsError):
    """The command `on_publish` failed, or had to be stopped."""


def notify(connection: Connection, layer: Layer, served: int, moves: Sequence[Move]) -> None:
    """Run the command once for all the moves. Raise CommandFailed unless it succeeds."""
    release = choose_release(connection, layer.name, served)
    # A cache may hold the tiles of any release that was served since the command last succeeded.
    cached = {number for move in moves for number in (move.previous, move.release)} - {served}
    earlier = [choose_release(connection, layer.name, n) if n else None for n in cached]
    with temporary_folder() as folder:
        with (folder / "urls").open("w", encoding="utf-8") as urls:
            urls.writelines(f"{url}\n" for url in _urls(connection, layer, earlier, release))
        if failure := _run(layer, served, folder / "urls", folder / "output"):
            raise CommandFailed(
                f"Release {served} of {layer.name} is published, but its on_publish command "
                f"{shlex.quote(layer.settings.on_publish[0])} {failure}.\nCorrect that, and run "
                f"`geo-assets build`, which runs the command again.{_tail(folder / 'output')}"
            )


def _urls(
    connection: Connection, layer: Layer, earlier: Sequence[Release | None], release: Release
) -> Iterator[str]:
    """Yield each URL once. Without the setting `url`, they are relative to the target."""
    root = f"{layer.whole.settings.url.rstrip('/')}/" if layer.whole.settings.url else ""
    base, seen = f"{root}{layer.period}/" if layer.period else root, set[str]()
    for before in earlier:
        for file in changed_files(connection, before, release):
            if file not in seen:
                yield f"{base}{file}"
            seen.update([file] if earlier[1:] else ())
    now = metadata(describe(connection, release), None)
    described = (metadata(describe(connection, before), None) for before in earlier if before)
    is_withdrawn = layer.period and not has_scenes(connection, layer.name, release.number)
    if is_withdrawn or any(before != now for before in described):
        yield f"{base}{FILE_NAME}"
        yield from [f"{base}{STYLE_NAME}"] * ("vector_layers" in now)
    if layer.period:  # The layer's own TileJSON lists its periods.
        yield f"{root}{FILE_NAME}"


def _run(layer: Layer, release: int, urls: Path, output: Path) -> str | None:
    """Run the command, and return a clause that says how it failed, or None if it succeeded."""
    names = {"LAYER": layer.whole.name, "PERIOD": layer.period or "", "RELEASE": str(release)}
    timeout = layer.settings.on_publish_timeout.total_seconds()
    with urls.open("rb") as stdin, output.open("wb") as stdout:
        try:
            process = subprocess.Popen(
                layer.settings.on_publish,
                stdin=stdin,
                stdout=stdout,
                stderr=subprocess.STDOUT,
                cwd=layer.folder,
                env=os.environ | {f"GEO_ASSETS_{name}": value for name, value in names.items()},
                start_new_session=True,  # So that its children can be stopped with it.
            )
        except OSError as error:
            return f"cannot be started: {error.strerror}"
    try:
        status = process.wait(timeout)
    except subprocess.TimeoutExpired:
        return f"was stopped after its on_publish_timeout of {timeout:g} s"
    finally:
        if process.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
    return f"ended with status {status}" if status else None


def _tail(output: Path) -> str:
    with output.open("rb") as file:
        file.seek(max(output.stat().st_size - _OUTPUT_SHOWN, 0))
        text = file.read(_OUTPUT_SHOWN).decode(errors="replace").replace("\0", "").strip()
    return f"\nIts last output was:\n{text}" if text else ""

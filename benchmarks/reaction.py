"""How soon `geo-assets ui` publishes one corrected scene. See docs/performance.md."""

import argparse
import random
import socket
import statistics
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

from benchmarks.workplace import (
    GEO_ASSETS,
    WORK,
    correct,
    emptied,
    geo_assets,
    linked,
    prepare,
    standard_scenes,
)

_PROJECT = '[layers.ortho]\nsource = "scenes"\npublish = "out"\npoll = "2s"\nsettle = "2s"\n'
_DELIVERIES = 7


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scenes", type=Path, help="a folder of .tif files of your own")
    parser.add_argument("--work", type=Path, default=WORK)
    options = parser.parse_args()
    work = prepare(options.work)
    folder = linked(options.scenes or standard_scenes(work), emptied(work / "reaction"))
    (folder / "geo-assets.toml").write_text(_PROJECT)
    geo_assets(folder, "build")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        command = [*GEO_ASSETS, "ui", "--port", str(listener.getsockname()[1])]
    log = folder / "ui.log"
    with (
        log.open("w") as output,
        subprocess.Popen(command, cwd=folder, stdout=output, stderr=output) as ui,
    ):
        try:
            _wait_until(lambda: "has not changed" in log.read_text())
            scenes = sorted((folder / "scenes").iterdir())[:_DELIVERIES]
            seconds = [_deliver(scene, folder) for scene in scenes]
        finally:
            ui.terminate()
    print(
        f"From a corrected scene to its publication: {statistics.median(seconds):.1f} s as the "
        f"median of {len(seconds)}, from {min(seconds):.1f} to {max(seconds):.1f} s"
    )


def _deliver(scene: Path, folder: Path) -> float:
    """Correct a scene, and return the seconds until the target says that it has the release."""
    time.sleep(5 + random.uniform(0, 5))  # Deliveries do not keep time with the sensor's ticks.
    marker = folder / "out/.geo-assets.json"
    before = marker.read_bytes()
    correct(scene)
    start = time.perf_counter()
    _wait_until(lambda: marker.read_bytes() != before)
    return time.perf_counter() - start


def _wait_until(condition: Callable[[], bool]) -> None:
    deadline = time.monotonic() + 300
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError("Nothing has happened for five minutes. See ui.log.")
        time.sleep(0.05)


if __name__ == "__main__":
    main()

"""Tiles a second from `geo-assets serve`, at rest and during a release. See docs/performance.md."""

import argparse
import asyncio
import hashlib
import random
import re
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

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

_CONNECTIONS = 16
_SECONDS = 10
_HEAD = re.compile(rb'HTTP/1.1 200.*etag: "(\w+)".*content-length: (\d+)', re.DOTALL)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scenes", type=Path, help="a folder of .tif files of your own")
    parser.add_argument("--work", type=Path, default=WORK)
    options = parser.parse_args()
    work = prepare(options.work)
    folder = linked(options.scenes or standard_scenes(work), emptied(work / "serving"))
    scenes = sorted((folder / "scenes").iterdir())
    (folder / "geo-assets.toml").write_text('[layers.ortho]\nsource = "scenes"\npublish = "out"\n')
    try:
        geo_assets(folder, "build")
        _serve(folder, scenes[len(scenes) // 2])
    finally:
        geo_assets(folder, "db", "stop")


def _serve(folder: Path, corrected: Path) -> None:
    paths = [f"/ortho/{tile.relative_to(folder / 'out')}" for tile in folder.glob("out/*/*/*.png")]
    command = [*GEO_ASSETS, "serve", "--port", "0"]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout
            port = int(server.stdout.readline().rpartition(":")[2].strip("/\n"))
            until = time.monotonic() + _SECONDS
            _load("At rest", port, paths, lambda: time.monotonic() < until)
            correct(corrected)
            with subprocess.Popen([*GEO_ASSETS, "build"], cwd=folder) as build:
                _load("During that build", port, paths, lambda: build.poll() is None)
        finally:
            server.terminate()


def _load(name: str, port: int, paths: list[str], going: Callable[[], bool]) -> None:
    """Tiles at random. An answer is an error unless it is a 200 whose bytes fit its ETag."""
    waits, errors, sizes, choose = [], 0, 0, random.Random(1).choice

    async def client() -> None:
        nonlocal errors, sizes
        reader, writer = await asyncio.open_connection("127.0.0.1", port, limit=1 << 20)
        while going():
            asked = time.perf_counter()
            writer.write(f"GET {choose(paths)} HTTP/1.1\r\nHost: 127.0.0.1\r\n\r\n".encode())
            if not (head := _HEAD.match(text := await reader.readuntil(b"\r\n\r\n"))):
                raise SystemExit(f"The server answered:\n{text.decode()}")
            body = await reader.readexactly(int(head[2]))
            waits.append(time.perf_counter() - asked)
            errors += hashlib.sha256(body).hexdigest() != head[1].decode()
            sizes += len(body)
        writer.close()

    async def clients() -> None:
        await asyncio.gather(*(client() for _ in range(_CONNECTIONS)))

    start = time.perf_counter()
    asyncio.run(clients())
    seconds = time.perf_counter() - start
    median, slow = 1000 * np.percentile(waits, [50, 99])
    print(
        f"{name}: {len(waits) / seconds:,.0f} tiles/s of {sizes / len(waits) / 1000:.0f} kB for "
        f"{seconds:.0f} s, {errors} errors; median {median:.1f} ms, 99% within {slow:.0f} ms"
    )


if __name__ == "__main__":
    main()

"""Chromium, and the map's library for it. Each is installed on first use."""

import os
import shutil
import subprocess
import sys
import tarfile
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import sync_playwright

from geo_assets.core.files import locked
from geo_assets.server.page import MAPLIBRE_HOME, MAPLIBRE_VERSION
from geo_assets.sql.embedded.programs import cache_folder
from tests.support.services import program

_FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--enable-unsafe-swiftshader",  # WebGL with no graphics card.
]
PHONE = {"viewport": {"width": 390, "height": 780}, "has_touch": True, "is_mobile": True}


def maplibre():
    """The folder of the pinned release, from npm."""
    home = cache_folder() / f"test-maplibre-{MAPLIBRE_VERSION}"
    with locked(cache_folder() / "test-browser.lock"):
        if not (home / "installed").exists():
            home.mkdir(exist_ok=True)
            npm = shutil.which("npm") or program("npm")
            path = {"PATH": f"{Path(npm).parent}:{os.environ['PATH']}"}
            pack = [npm, "pack", "--silent", f"maplibre-gl@{MAPLIBRE_VERSION}"]
            subprocess.run(pack, cwd=home, env=os.environ | path, check=True)
            with tarfile.open(home / f"maplibre-gl-{MAPLIBRE_VERSION}.tgz") as package:
                for name in ("maplibre-gl.js", "maplibre-gl.css"):
                    (home / name).write_bytes(package.extractfile(f"package/dist/{name}").read())
            (home / "installed").touch()
    return home


def _chromium():
    """The system's, or else None for Playwright's own. Root is taken to be in a container."""
    with locked(cache_folder() / "test-browser.lock"):
        if not shutil.which("chromium") and os.geteuid() == 0 and shutil.which("apt-get"):
            quiet = os.environ | {"DEBIAN_FRONTEND": "noninteractive"}
            for step in (["update"], ["install", "--yes", "--no-install-recommends", "chromium"]):
                subprocess.run(["apt-get", "--quiet", *step], env=quiet, check=False)
        if not (found := shutil.which("chromium")):
            subprocess.run([sys.executable, "-m", "playwright", "install", "chromium"], check=True)
    return found


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=_chromium(), args=_FLAGS)


@contextmanager
def new_page(browser, library, **device):
    """What it asks of the library's home comes from that folder. `faults` gets what goes wrong."""

    def fetch(route):
        file = library / route.request.url.removeprefix(MAPLIBRE_HOME)
        route.fulfill(path=file, headers={"access-control-allow-origin": "*"})

    with browser.new_context(**{"viewport": {"width": 1200, "height": 760}, **device}) as context:
        context.set_default_timeout(120_000)
        if library:
            context.route(f"{MAPLIBRE_HOME}*", fetch)
        page = context.new_page()
        page.faults = []
        page.on("pageerror", lambda error: page.faults.append(error))
        page.on("dialog", lambda dialog: (page.faults.append(dialog), dialog.dismiss()))
        page.on("console", lambda line: line.type == "error" and page.faults.append(line.text))
        yield page

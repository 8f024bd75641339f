"""Find or install PostgreSQL's programs, and decide how they are run."""

import os
import pwd
import stat
from pathlib import Path
from typing import Any

from platformdirs import user_cache_path

from geo_assets.core.files import locked

PACKAGES = ("postgresql 18.*", "postgis 3.6.*")
_ENVIRONMENT = "postgresql-18-postgis-3.6"
_SYSTEM_CACHE = Path("/var/cache/geo-assets")


def server_account() -> tuple[int, int]:
    """Return the user and group of the server. PostgreSQL refuses root, so root uses `nobody`."""
    if os.geteuid():
        return os.geteuid(), os.getegid()
    nobody = pwd.getpwnam("nobody")
    return nobody.pw_uid, nobody.pw_gid


def launch_options(folder: Path) -> dict[str, Any]:
    """Return the `subprocess` options that run a program on the cluster in `folder`."""
    # The folder is entered before root is given up, and then named by way of /proc. So its path
    # may be of any length, and may pass through folders that the server's account cannot.
    here = Path("/proc/self/cwd")
    environment = {"PGDATA": str(here if here.exists() else folder), "LC_ALL": "C"}
    options = {"cwd": folder, "env": {**environment, "PATH": os.defpath}}
    if os.geteuid():
        return options
    user, group = server_account()
    return {**options, "user": user, "group": group, "extra_groups": []}


def programs_folder() -> Path:
    """Return the folder that holds `postgres`, and install it on first use."""
    cache = cache_folder()
    prefix = cache / _ENVIRONMENT
    complete = prefix / "installed"
    if not complete.exists():
        from geo_assets.sql.embedded.install import install

        umask = os.umask(0o022)  # The server may run under another account.
        try:
            with locked(cache / "install.lock"):
                if not complete.exists():
                    install(PACKAGES, prefix)
                    complete.touch()
        finally:
            os.umask(umask)
    return prefix / "bin"


def cache_folder() -> Path:
    """Return the folder to install into, which the server's account must be able to read."""
    cache = Path(os.environ.get("GEO_ASSETS_CACHE") or user_cache_path("geo-assets")).resolve()
    return cache if os.geteuid() or _open_to_all(cache) else _SYSTEM_CACHE


def _open_to_all(path: Path) -> bool:
    return all(
        folder.stat().st_mode & stat.S_IXOTH for folder in (path, *path.parents) if folder.exists()
    )

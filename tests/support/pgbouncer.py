"""A real PgBouncer in front of the tests' PostgreSQL."""

import os
import re
import shutil
import subprocess
from contextlib import contextmanager

from psycopg.conninfo import conninfo_to_dict

from geo_assets.core.files import locked
from geo_assets.sql.embedded.programs import cache_folder
from tests.support.services import eventually, free_port, is_listening, running


def _program():
    """Return the system's PgBouncer or Debian's, and the environment that it needs.

    conda-forge has none. The packages are unpacked into the cache, so no service is installed.
    """
    if found := shutil.which("pgbouncer"):
        return found, {}
    home = cache_folder() / "test-pgbouncer"

    def run(*command):
        return subprocess.run(command, cwd=home, check=True, stdout=subprocess.PIPE, text=True)

    with locked(home.with_suffix(".lock")):
        if not (home / "installed").exists():
            home.mkdir(exist_ok=True)
            if os.geteuid() == 0:
                run("apt-get", "update")
            needs = run("apt-cache", "depends", "pgbouncer").stdout
            libraries = re.findall(r"Depends: (lib(?:event|c-?ares)\S*)", needs)
            run("apt-get", "-o", "APT::Sandbox::User=root", "download", "pgbouncer", *libraries)
            for package in home.glob("*.deb"):
                run("dpkg", "--extract", package, home)
            (home / "installed").touch()
    libraries = ":".join(map(str, home.glob("usr/lib/*-linux-*")))
    return home / "usr/sbin/pgbouncer", {"LD_LIBRARY_PATH": libraries}


@contextmanager
def pgbouncer(url, folder, **settings):
    """Yield the URL of the same database through a pooler with these settings."""
    server, port = conninfo_to_dict(url), free_port()
    target = " ".join(
        f"{key}={server[key]}" for key in ("host", "port", "user", "dbname") if key in server
    )
    settings |= {
        "listen_addr": "127.0.0.1",
        "listen_port": port,
        "unix_socket_dir": "",
        "auth_type": "any",
    }
    lines = ["[databases]", f"maps = {target}", "[pgbouncer]"]
    lines += [f"{key} = {value}" for key, value in settings.items()]
    (configuration := folder / "pgbouncer.ini").write_text("\n".join(lines) + "\n")
    program, environment = _program()
    arguments = [program, *["--user", "nobody"] * (os.geteuid() == 0), configuration]
    with running(arguments, log := folder / "pgbouncer.log", env=environment) as process:
        eventually(lambda: process.poll() is not None or is_listening(port), pause=0.02)
        assert process.poll() is None, log.read_text()
        yield f"postgresql://maps@127.0.0.1:{port}/maps"

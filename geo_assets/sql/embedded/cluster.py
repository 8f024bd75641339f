"""Create, start and stop a project's embedded PostgreSQL cluster on demand."""

import fcntl
import os
import shutil
import signal
import stat
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

import psycopg

from geo_assets.core.errors import DatabaseError
from geo_assets.core.files import descriptor, flush_file_system, locked
from geo_assets.sql import Connection, fetch_one
from geo_assets.sql.embedded.programs import programs_folder, server_account

_ROLE = "geo_assets"
_START_SECONDS = 300
"""How many seconds to wait for a start. After a crash, the server must replay its log."""


@dataclass(frozen=True, slots=True)
class Cluster:
    """The embedded cluster whose data is in `folder`."""

    folder: Path

    @property
    def lock_file(self) -> Path:
        """The file that is locked to connect, start or stop, so no client meets a shutdown."""
        return self.folder.with_suffix(".lock")

    @property
    def log_file(self) -> Path:
        return self.folder.with_suffix(".log")

    @property
    def socket_folder(self) -> Path:
        """The socket's folder. It is under /tmp, because its path is limited to 100 bytes."""
        identity = self.folder.stat()
        return Path(f"/tmp/geo-assets-{os.geteuid()}/{identity.st_dev:x}-{identity.st_ino:x}")

    @property
    def hold_file(self) -> Path:
        """The file that keeps the server running while it has no clients."""
        return self.socket_folder / "hold"

    def url(self) -> str:
        return f"postgresql://{_ROLE}@/postgres?host={quote(str(self.socket_folder))}&port=5432"

    def is_running(self) -> bool:
        """Return whether the server locks the folder. A process id could be stale."""
        if not self.folder.exists():
            return False
        with descriptor(self.folder, os.O_RDONLY) as handle:
            try:
                fcntl.flock(handle, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                return True
        return False

    def connect(self) -> Connection:
        """Connect to the cluster, and first create or start it if necessary."""
        with locked(self.lock_file):
            if not self.folder.exists():
                self._create()
            supervisor, deadline = None, time.monotonic() + _START_SECONDS
            while time.monotonic() < deadline:
                if self.is_running():
                    self._check_owner()
                    with suppress(psycopg.OperationalError):  # It is starting or stopping.
                        return psycopg.connect(self.url(), autocommit=True)
                elif supervisor is None:
                    supervisor = self._start()
                else:
                    break
                time.sleep(0.02)
        log = "\n".join(self.log_file.read_text(errors="replace").splitlines()[-5:])
        raise DatabaseError(
            f"The embedded database did not start. The end of {self.log_file} says:\n{log}\n"
            "Correct that, or set database in the project file to a PostGIS server."
        )

    def stop(self) -> bool:
        """Stop the server and end its clients' sessions. Return whether it was running."""
        if not self.is_running():
            return False
        with locked(self.lock_file):
            self._shut_down()
        return True

    def stop_if_unused(self) -> None:
        """Stop the server now, instead of after its idle time, unless it is held or has clients."""
        if not self.is_running():
            return
        with locked(self.lock_file), suppress(psycopg.OperationalError):
            with psycopg.connect(self.url(), autocommit=True) as connection:
                deadline = (
                    time.monotonic() + 2
                )  # The sessions of dead clients take a moment to end.
                # The supervisor is always a client.
                while (
                    in_use := fetch_one(connection, "activity")[0] > 1
                ) and time.monotonic() < deadline:
                    time.sleep(0.05)
            if not in_use and not self.hold_file.exists():
                self._shut_down()

    def _shut_down(self) -> None:
        with suppress(FileNotFoundError, ProcessLookupError):  # It is stopping by itself.
            pid = int((self.folder / "postmaster.pid").read_bytes().split()[0])
            os.kill(pid, signal.SIGINT)
        with descriptor(self.folder, os.O_RDONLY) as handle:
            fcntl.flock(handle, fcntl.LOCK_SH)
        shutil.rmtree(self.socket_folder, ignore_errors=True)

    def _create(self) -> None:
        initdb = programs_folder() / "initdb"
        draft = self.folder.with_suffix(".part")
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir(0o700)
        os.chown(draft, *server_account())
        # Only the owner can reach the socket, so it needs no password.
        options = [f"--username={_ROLE}", "--auth=trust", "--encoding=UTF8", "--no-locale"]
        options += ["--no-sync", "--set=search_path=geo_assets,public"]
        launch = [sys.executable, "-m", f"{__package__}.launch"]
        done = subprocess.run(
            [*launch, initdb, *options], cwd=draft, capture_output=True, text=True
        )
        if done.returncode:
            raise DatabaseError(
                f"The embedded database could not be created in {self.folder}: initdb ended "
                f"with status {done.returncode}.\n{done.stderr}"
                "Use a local disk with free space, or set database in the project file to a "
                "PostGIS server."
            )
        flush_file_system(draft)
        draft.rename(self.folder)

    def _start(self) -> subprocess.Popen[bytes]:
        postgres = programs_folder() / "postgres"
        self._take_ownership()
        self._make_socket_folder()
        (self.folder / "postmaster.pid").unlink(missing_ok=True)
        with descriptor(self.folder, os.O_RDONLY) as alive, self.log_file.open("w") as log:
            fcntl.flock(alive, fcntl.LOCK_EX)  # The server inherits this lock.
            return subprocess.Popen(
                [sys.executable, "-m", f"{__package__}.supervisor", postgres, str(alive)],
                cwd=self.folder,
                pass_fds=[alive],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def _take_ownership(self) -> None:
        """Restore the owner and mode that PostgreSQL needs, which a copy of a project lacks."""
        user, group = server_account()
        if not os.geteuid() and self.folder.stat().st_uid != user:
            for path in [*self.folder.rglob("*"), self.folder]:
                os.chown(path, user, group, follow_symlinks=False)
        self.folder.chmod(0o700)

    def _make_socket_folder(self) -> None:
        shared = self.socket_folder.parent
        shared.mkdir(0o700, exist_ok=True)
        self._check_owner()
        shared.chmod(0o711)
        shutil.rmtree(self.socket_folder, ignore_errors=True)
        self.socket_folder.mkdir(0o700)
        os.chown(self.socket_folder, *server_account())

    def _check_owner(self) -> None:
        shared = self.socket_folder.parent
        if not shared.exists():
            raise DatabaseError(
                f"The embedded database in {self.folder} is running, but has no socket under "
                f"{shared}.\nRun `geo-assets db stop` as the user who started it."
            )
        found = shared.lstat()
        if found.st_uid != os.geteuid() or not stat.S_ISDIR(found.st_mode):
            raise DatabaseError(
                f"{shared}, where the embedded database puts its socket, belongs to another "
                "user.\nHave it removed."
            )

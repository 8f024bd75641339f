"""Install PostgreSQL and PostGIS from conda-forge."""

import asyncio
import shutil
from collections.abc import Sequence
from pathlib import Path

import rattler

from geo_assets.core.errors import DatabaseError
from geo_assets.core.files import flush_file_system
from geo_assets.core.progress import Task
from geo_assets.core.temporary import TemporaryFolderError, temporary_folder


def install(packages: Sequence[str], prefix: Path) -> None:
    """Install the packages and their dependencies into `prefix`, replacing anything there."""
    shutil.rmtree(prefix, ignore_errors=True)
    try:
        with temporary_folder(prefix.parent) as downloads:
            asyncio.run(_install(packages, prefix, downloads))
    except TemporaryFolderError as error:
        raise DatabaseError(f"Installing PostgreSQL needs 1 GB of free space. {error}") from error
    except Exception as error:  # Rattler's exceptions have no base class of their own.
        raise DatabaseError(
            f"PostgreSQL could not be installed from conda-forge into {prefix}: {error}.\n"
            "Check the network and the free space (1 GB), or set database in the project file "
            "to a PostGIS server."
        ) from error
    flush_file_system(prefix)


async def _install(packages: Sequence[str], prefix: Path, downloads: Path) -> None:
    task = Task("Installing PostgreSQL and PostGIS (once)", 100)
    records = await rattler.solve(
        ["conda-forge"],
        packages,
        gateway=rattler.Gateway(cache_dir=downloads / "index"),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    task.advance(10)
    # mypy takes the reporter's optional callbacks for abstract methods.
    reporter = _Reporter(task, 90 / len(records))  # type: ignore[abstract]
    await rattler.install(
        records, prefix, cache_dir=downloads, show_progress=False, reporter=reporter
    )


class _Reporter(rattler.InstallerReporter):
    def __init__(self, task: Task, share: float) -> None:
        self._task, self._share = task, share

    def on_transaction_operation_complete(self, operation: int) -> None:
        self._task.advance(self._share)

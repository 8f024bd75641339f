"""The server's view of a project file that may be edited or replaced while it runs."""

from collections.abc import Callable
from contextlib import suppress

from geo_assets.core.errors import ProjectError
from geo_assets.project import Project, load_project
from geo_assets.storage.store import Store


class ProjectFile:
    """The last valid version of the project, and the store that it names."""

    def __init__(self, project: Project, store_of: Callable[[Project], Store]) -> None:
        self.project, self.store = project, store_of(project)
        self._store_of, self._edited_at = store_of, 0

    def refresh(self) -> None:
        """Read the file again if it has changed. A missing or invalid file is ignored."""
        with suppress(OSError, ProjectError):
            if (edited_at := self.project.path.stat().st_mtime_ns) != self._edited_at:
                project = load_project(self.project.path)
                self.project, self.store = project, self._store_of(project)
                self._edited_at = edited_at

import pytest

from tests.compatibility.stored_project import opened


@pytest.fixture
def stored(server, tmp_path):
    """The project that version 1 stored, moved to another folder and another database server."""
    with opened(server, tmp_path / "moved") as project:
        yield project

"""Which calls are made on macOS. A stand-in for its C library records them."""

import ctypes
import errno
import sys
from unittest.mock import Mock

import pytest

from geo_assets.core import files


@pytest.fixture
def libc(monkeypatch):
    monkeypatch.setattr(sys, "platform", "darwin")
    monkeypatch.setattr(
        ctypes, "CDLL", Mock(return_value=Mock(spec=["sync_volume_np", "clonefile"]))
    )
    return ctypes.CDLL.return_value


def test_a_flush_waits_for_the_drive_and_reports_a_failure(libc, tmp_path):
    libc.sync_volume_np = Mock(return_value=errno.EIO)
    with pytest.raises(OSError, match="Input/output error"):
        files.flush_file_system(tmp_path)
    libc.sync_volume_np.assert_called_once_with(bytes(tmp_path), 3)


def test_a_file_is_copied_if_it_cannot_be_cloned(libc, tmp_path):
    libc.clonefile = Mock(return_value=-1)
    (source := tmp_path / "a").write_text("tile")
    files.clone(source, target := tmp_path / "b")
    libc.clonefile.assert_called_once_with(bytes(source), bytes(target), 0)
    assert target.read_text() == "tile"

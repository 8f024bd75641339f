"""When the temporary folder is full, the error names it and does not blame the source."""

import resource
import shutil
import tempfile
from contextlib import contextmanager

import numpy as np
import pytest
from affine import Affine

from geo_assets.core.errors import GeoAssetsError
from geo_assets.core.temporary import TemporaryFolderError, temporary_folder
from geo_assets.orchestration.io_managers.datasets.values import Raster, as_file
from tests.support.features import read, write_column


@pytest.fixture
def full(tmp_path, monkeypatch):
    """Expect a block to fail for lack of space. A limit on file size needs no right to mount."""
    (folder := tmp_path / "temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))

    @contextmanager
    def expecting_failure():
        before = resource.getrlimit(resource.RLIMIT_FSIZE)
        resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, before[1]))
        try:
            with pytest.raises(TemporaryFolderError, match=f"(?s)folder {folder}:.*TMPDIR"):
                yield
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, before)
        assert not list(folder.iterdir())

    return expecting_failure


def test_copying_and_unzipping_vectors(tmp_path, full):
    (tmp_path / "in").mkdir()
    path = write_column(tmp_path / "in/a.gpkg", ["a"])
    archive = tmp_path / shutil.make_archive(tmp_path / "a", "zip", path.parent)
    assert archive.stat().st_size < 50_000 < path.stat().st_size
    for source in (path, archive):
        with full():
            read(source)


@pytest.mark.parametrize("is_raster", [False, True])
def test_writing_a_dataset(full, is_raster):
    noise = np.random.default_rng(1).integers(0, 256, (300, 300), np.uint8)
    value = Raster(noise, Affine.scale(2, -2), "EPSG:3857") if is_raster else noise.tobytes()
    with full(), temporary_folder() as folder:
        as_file(value, "", folder)


def test_a_folder_that_cannot_be_created_is_named(tmp_path):
    with (
        pytest.raises(GeoAssetsError, match=f"{tmp_path}/gone"),
        temporary_folder(tmp_path / "gone"),
    ):
        pass


def test_another_failure_is_left_as_it_is():
    with pytest.raises(FileNotFoundError), temporary_folder() as folder:
        (folder / "missing").read_bytes()

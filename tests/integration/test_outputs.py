"""The table of outputs, to which a new format is added with one file and one line."""

import zipfile

import geo_assets
from geo_assets.core.outputs import ARCHIVE_WRITERS
from geo_assets.publish.archives.writer import ArchiveWriter
from tests.support.scenes import RED, flat


def write_zip(path, contents, metadata):
    refs, extension = list(contents.tiles()), contents.release.recipe.extension
    with zipfile.ZipFile(path, "w") as archive:
        for ref, data in zip(refs, contents.read(refs, len(refs)), strict=True):
            archive.writestr(zipfile.ZipInfo(f"{ref.tile}.{extension}"), data)


WRITER = ArchiveWriter(write_zip, "application/zip")


def unzipped(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def test_one_line_in_the_table_adds_an_output(built, monkeypatch):
    monkeypatch.setitem(ARCHIVE_WRITERS, ".zip", f"{__name__}:WRITER")
    built.configure(publish=["out", "map.zip"])
    built.deliver("d.tif", flat(RED), 300, 20)
    built.build()
    assert unzipped(built.folder / "map.zip") == built.files()
    assert [dataset.label for dataset in geo_assets.impact(built.project, "d.tif").datasets] == [
        "map.zip"
    ]

    (built.folder / "map.zip").write_bytes(b"damaged")
    built.ask("verify", status=1)
    built.ask("verify", "--repair")
    assert unzipped(built.folder / "map.zip") == built.files()

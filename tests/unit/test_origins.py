"""The table of origins, which says how each type of source is listed."""

from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import pytest

from geo_assets.core.errors import SourceError
from geo_assets.project import Layer, LayerSettings
from geo_assets.sources.file_names import is_excluded
from geo_assets.sources.listing import list_scenes
from geo_assets.sources.origins.file import list_file
from geo_assets.sources.origins.protocol import Origin
from geo_assets.sources.origins.table import ORIGINS, origin_of
from tests.support.pictures import colours, layer_of, render
from tests.support.scenes import BLUE, RED, flat, tile_at, write_scene


class TextListOrigin(Origin):
    """A text file that gives the relative path of one scene on each line."""

    def accepts(self, layer):
        return layer.source.endswith(".txt")

    def list(self, layer, products):
        index = Path(layer.source)
        return [
            replace(list_file(str(index.parent / name), layer.s3), name=name)
            for name in index.read_text().splitlines()
            if not is_excluded(name, layer.settings.exclude)
        ]


def test_one_line_in_the_table_adds_a_type_of_source(tmp_path, monkeypatch):
    monkeypatch.setitem(ORIGINS, "text list", TextListOrigin())
    paths = [write_scene(tmp_path / f"{day}.tif", flat(RED)) for day in ("20260302", "20260301")]
    write_scene(tmp_path / "unlisted.tif", flat(BLUE))
    (source := tmp_path / "scenes.txt").write_text("\n".join(path.name for path in paths))
    listing = list_scenes(layer_of(source, acquired="%Y%m%d"))
    assert [(files.name, files.acquired_at) for files in listing] == [
        ("20260301.tif", datetime(2026, 3, 1, tzinfo=UTC)),
        ("20260302.tif", datetime(2026, 3, 2, tzinfo=UTC)),
    ]
    assert colours(render(source, zoom=[10, 10])[tile_at()]) == {RED}


def test_a_new_origin_gets_the_usual_errors(tmp_path, monkeypatch):
    monkeypatch.setitem(ORIGINS, "text list", TextListOrigin())
    source = tmp_path / "scenes.txt"
    with pytest.raises(SourceError, match=r"scenes\.txt cannot be read.*Nothing was withdrawn"):
        list_scenes(layer_of(source))
    source.touch()
    with pytest.raises(SourceError, match="holds no scenes"):
        list_scenes(layer_of(source))
    source.write_text("a.tif\na.tif")
    with pytest.raises(SourceError, match=r"a\.tif cannot be read"):
        list_scenes(layer_of(source))
    write_scene(tmp_path / "a.tif", flat(RED))
    with pytest.raises(SourceError, match=r"both have the name a\.tif"):
        list_scenes(layer_of(source))
    assert list_scenes(layer_of(source, exclude=["a.*"]), may_be_empty=True) == []


@pytest.mark.parametrize(
    ("source", "settings", "origin"),
    [
        ("scenes", {}, "folder"),
        ("scenes/*.tif", {}, "folder"),
        ("a.tif", {}, "file"),
        ("https://example.org/a.tif.gz?signature=1", {}, "file"),
        ("https://example.org/a.json", {"format": "mvt"}, "file"),
        ("s3://bucket/a.tif", {}, "bucket"),
        ("s3://bucket/catalog.json", {}, "stac"),
        ("https://example.org/v1", {}, "stac"),
        ("https://stac.example.xyz", {}, "stac"),
        ("asset:a.json", {}, "asset"),
    ],
)
def test_the_form_of_the_source_chooses_the_origin(tmp_path, source, settings, origin):
    (tmp_path / "a.tif").touch()
    layer = Layer("test", LayerSettings(source=source, **settings), tmp_path)
    assert origin_of(layer) is ORIGINS[origin]

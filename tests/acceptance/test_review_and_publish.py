"""The guide to review, redaction and a CDN."""

import shlex

import pytest

from tests.support.features import square, write_geojson
from tests.support.manual import blocks, shell_lines
from tests.support.scenes import placed, texture, write_scene
from tests.support.site import command

GUIDE = "guides/review-and-publish.md"


@pytest.mark.long
def test_the_guide_publishes_and_purges_only_what_was_approved(tmp_path):
    (tmp_path / "geo-assets.toml").write_text(*blocks(GUIDE, "toml"))
    (tmp_path / "purge.sh").write_text(*blocks(GUIDE, "bash"))
    write_geojson(tmp_path / "restricted.geojson", [(square(0.2, 0.2, 0.5), {})])
    write_scene(tmp_path / "flights/a.tif", texture(1, 300, 300), placed(scale=1 / 256))
    first, approve, *rest = (shlex.split(line)[1:] for line in shell_lines(GUIDE))

    assert "release 1 is staged" in command(tmp_path, *first).stdout
    assert not (tmp_path / "tiles").exists()
    command(tmp_path, *approve, GEO_ASSETS_ACTOR="quality desk")
    write_scene(tmp_path / "flights/b.tif", texture(2, 20, 20), placed(0.05, 0.05, 1 / 256))
    *_, history = [command(tmp_path, *arguments).stdout for arguments in rest]

    assert "quality desk approved release 1: Restricted sites checked" in history
    everything, changed = (set((tmp_path / f"purged-{n}.txt").read_text().split()) for n in (1, 2))
    assert len(everything) == len(list(tmp_path.glob("tiles/ortho/*/*/*.png")))
    assert set() < changed < everything

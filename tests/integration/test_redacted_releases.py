"""A redaction is built only where it lies, and earlier releases do not get out without it."""

from tests.support.features import square, write_geojson
from tests.support.scenes import texture, tile_at, with_ancestors
from tests.support.site import LAYER, LOWEST


def test_a_release_that_lacks_a_redaction_needs_a_flag(site):
    site.deliver("a.tif", texture(1, 768, 512))
    site.build()
    first = site.files()
    write_geojson(site.folder / "sites.geojson", [(square(300, 300, 50), {})])
    site.configure(redact={"file": "sites.geojson", "size": 500})
    assert "lacks a redaction" in site.ask("export", LAYER, site.folder / "a.tif", status=1)
    assert site.rebuild() == with_ancestors([tile_at(1, 1)], LOWEST)
    site.ask("export", LAYER, site.folder / "a.tif")

    site.configure(redact={"file": "sites.geojson", "size": 2000})
    assert site.plan().settings == ["redact"]
    site.build()
    for number in (1, 2):
        assert "--allow-unredacted" in site.ask("rollback", LAYER, "--to", number, status=1)
    site.ask("rollback", LAYER, "--to", 1, "--allow-unredacted")
    assert site.files() == first
    assert site.build().unredacted

    site.ask("rollback", LAYER, "--resume")
    site.configure(redact={"file": "sites.geojson", "size": 100})
    site.build()
    site.ask("rollback", LAYER, "--to", 3)  # It hides more than is now asked for.


def test_a_new_target_waits_for_the_redacted_release(site):
    site.deliver("a.tif", texture(1, 256, 256))
    site.build()
    write_geojson(site.folder / "sites.geojson", [(square(100, 100, 50), {})])
    redact = {"file": "sites.geojson", "size": 500}
    site.configure(approval=True, redact=redact, publish=["out", "new.pmtiles"])
    assert "Approve release 2" in site.ask("build", status=1)
    assert not (site.folder / "new.pmtiles").exists()
    site.ask("approve", LAYER)
    assert (site.folder / "new.pmtiles").exists()

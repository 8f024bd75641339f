"""Names with characters that Python calls unprintable, or with two Unicode spellings."""

import pytest

import geo_assets
from geo_assets.core.errors import LineageError
from tests.support.site import described

COMPOSED, DECOMPOSED = "Z\u00fcrich.tif", "Zu\u0308rich.tif"


def record(site, *names):
    for number, name in enumerate(names):
        site.derive(f"product-{name[0]}{number}", described(geo_assets.Source, name))


def found(site, name):
    return [source.label for source in geo_assets.impact(site.project, name).sources]


def test_a_name_is_found_whatever_its_spaces_and_joiners(site):
    names = ["a\u00a01.tif", "東京\u3000北.tif", "b\u200c.tif", "c\u00ad.tif", "d\ue000.tif"]
    record(site, *names)
    assert [found(site, name) for name in names] == [[name] for name in names]
    for impossible in ("a\x00", "a\udcff"):
        with pytest.raises(LineageError, match="has nothing"):
            found(site, impossible)
    site.derive("report", parameters={"sheet": "a\u00a01"})
    assert "report" in site.ask("lineage", "search", "--parameter", "sheet=a\u00a01")


def test_either_normal_form_finds_a_name_and_the_exact_one_is_preferred(site):
    record(site, DECOMPOSED, "\u00c9vora.tif")
    assert found(site, COMPOSED) == [DECOMPOSED]
    assert found(site, "E\u0301vora.tif") == ["\u00c9vora.tif"]
    record(site, "other.tif", COMPOSED)
    assert (found(site, COMPOSED), found(site, DECOMPOSED)) == ([COMPOSED], [DECOMPOSED])

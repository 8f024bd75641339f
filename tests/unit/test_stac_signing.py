"""A layer's `sign` function signs the URLs of its assets."""

import traceback

import pytest

from geo_assets.core.errors import SourceError
from geo_assets.sources.listing import fingerprint
from tests.support.stac import layer_of, listed, page, stac_server


@pytest.fixture(scope="module")
def api():
    with stac_server({"/": page("a"), "/denied.tif": (403, {}, b"")}) as server:
        yield server


def test_the_function_signs_each_asset_and_changes_no_key(tmp_path, api):
    source, fingerprints = f"{api.url}/", set()
    for token in ("one", "two"):
        (tmp_path / "keys.py").write_text(f"def sign(url): return url + '?sig={token}'")
        listing = listed(tmp_path, source, sign="keys:sign")
        assert api.requests[-1].path == f"/a.tif?sig={token}"
        signed = layer_of(tmp_path, source, sign="keys:sign").resolve()
        fingerprints.add(fingerprint(signed, listing))
    assert fingerprints == {
        fingerprint(layer_of(tmp_path, source).resolve(), listed(tmp_path, source))
    }


def test_an_installed_function_is_found(tmp_path, api):
    assert listed(tmp_path, f"{api.url}/", sign="urllib.parse:unquote")[0].name == "a"


@pytest.mark.parametrize(
    ("code", "message"),
    [
        (None, "keys:sign cannot be loaded: ModuleNotFoundError"),
        ("def other(url): pass", "keys:sign cannot be loaded: AttributeError"),
        ("def sign(url:", "keys:sign cannot be loaded: SyntaxError"),
        ("def sign(url): return 'sig=SECRET'", "keys:sign did not return a URL"),
        ("def sign(url): raise OSError(url + '?sig=SECRET key=SECRET')", "keys:sign failed for"),
        ("def sign(url): return url.replace('a.tif', 'denied.tif?sig=SECRET')", "denied.tif"),
    ],
)
def test_a_failure_is_named_and_shows_no_signature(tmp_path, api, code, message):
    if code:
        (tmp_path / "keys.py").write_text(code)
    with pytest.raises(SourceError, match=message) as caught:
        listed(tmp_path, f"{api.url}/", sign="keys:sign")
    error = caught.value
    while error:
        assert "SECRET" not in "".join(traceback.format_exception_only(error))
        error = error.__context__

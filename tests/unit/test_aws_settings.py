"""AWS's variables and profile settings mean what they mean to `aws`, and `[s3]` overrides them.

These tests look at the URL that is resolved, and send no request.
"""

import subprocess
import sys

import pytest
from dagster_aws.s3 import S3Resource

import geo_assets
from geo_assets.core.errors import ProjectError
from geo_assets.project.reading import make_project
from geo_assets.storage.remote.failures import RemoteError
from geo_assets.storage.remote.s3.transport import Transport

OURS, OTHER, THIRD = (f"http://127.0.0.1:{port}" for port in (1, 2, 3))
SERVICES = f"services = mine\n[services mine]\ns3 =\n  endpoint_url = {THIRD}"
IRELAND = "https://maps.s3.eu-west-1.amazonaws.com/"


@pytest.fixture
def configured(monkeypatch, tmp_path):
    def configure(variables, profile="", **table):
        (config := tmp_path / "config").write_text(f"[default]\n{profile}\n")
        monkeypatch.delenv("AWS_ENDPOINT_URL")
        for name, value in {"AWS_CONFIG_FILE": str(config), **variables}.items():
            monkeypatch.setenv(name, value)
        document = {"s3": table, "layers": {"a": {"source": "in"}}}
        return Transport("maps", make_project(document, tmp_path / "geo-assets.toml").s3)

    return configure


@pytest.mark.parametrize(
    ("variables", "profile", "url"),
    [
        ({"AWS_ENDPOINT_URL": OTHER, "AWS_ENDPOINT_URL_S3": THIRD}, "", f"{THIRD}/maps/"),
        ({}, f"endpoint_url = {OTHER}\n{SERVICES}", f"{THIRD}/maps/"),
        ({"AWS_REGION": "eu-west-1", "AWS_DEFAULT_REGION": "us-west-2"}, "", IRELAND),
        ({"AWS_REGION": "", "AWS_DEFAULT_REGION": "eu-west-1"}, "region = us-west-2", IRELAND),
        (
            {"AWS_PROFILE": "a", "AWS_DEFAULT_PROFILE": "b"},
            "[profile a]\nregion = eu-west-1\n[profile b]\nregion = us-west-2",
            IRELAND,
        ),
        (
            {"AWS_ENDPOINT_URL_S3": OTHER, "AWS_IGNORE_CONFIGURED_ENDPOINT_URLS": "true"},
            "region = eu-west-1",
            IRELAND,
        ),
        (
            {"AWS_USE_FIPS_ENDPOINT": "true"},
            "region = us-west-2\nuse_dualstack_endpoint = true",
            "https://maps.s3-fips.dualstack.us-west-2.amazonaws.com/",
        ),
        (
            {},
            "region = eu-west-1\ns3 =\n  addressing_style = path",
            "https://s3.eu-west-1.amazonaws.com/maps/",
        ),
        (
            {"AWS_ENDPOINT_URL": "https://oss.invalid"},
            "s3 =\n  addressing_style = virtual",
            "https://maps.oss.invalid/",
        ),
        (  # The `aws` command reads none of these.
            {"AWS_ENDPOINT": OTHER, "AWS_BUCKET": "b", "AWS_VIRTUAL_HOSTED_STYLE_REQUEST": "false"},
            "region = eu-west-1",
            IRELAND,
        ),
    ],
)
def test_the_endpoint_is_the_one_that_aws_documents(configured, variables, profile, url):
    assert configured(variables, profile).route.url == url


def test_the_table_overrides_every_setting(configured):
    variables = {
        "AWS_ENDPOINT_URL_S3": OTHER,
        "AWS_IGNORE_CONFIGURED_ENDPOINT_URLS": "true",
        "AWS_USE_FIPS_ENDPOINT": "true",
        "AWS_USE_DUALSTACK_ENDPOINT": "true",
        "AWS_REGION": "us-west-2",
        "AWS_MAX_ATTEMPTS": "9",
    }
    profile = f"s3 =\n  use_accelerate_endpoint = true\n{SERVICES}"
    found = configured(variables, profile, endpoint_url=OURS, region_name="here", max_attempts=5)
    assert found.route.url == f"{OURS}/maps/"
    assert (found.route.context["signing"]["region"], found.max_attempts) == ("here", 5)


@pytest.mark.parametrize(("variables", "attempts"), [({}, 7), ({"AWS_MAX_ATTEMPTS": "2"}, 2)])
def test_the_attempts_come_from_the_variable_or_the_profile(configured, variables, attempts):
    assert configured(variables, "max_attempts = 7").max_attempts == attempts


def test_a_resource_overrides_the_attempts_only_if_it_sets_them(tmp_path, monkeypatch):
    monkeypatch.setenv("AWS_MAX_ATTEMPTS", "2")
    for resource, attempts in [(S3Resource(), 2), (S3Resource(max_attempts=5), 5)]:
        project = geo_assets.define_project({"a": {"source": "in"}}, s3=resource, folder=tmp_path)
        assert Transport("maps", project.s3).max_attempts == attempts


def test_a_profile_that_does_not_exist_is_named(configured):
    with pytest.raises(RemoteError, match=r"profile \(nobody\) could not be found"):
        configured({}, profile_name="nobody")


def test_an_anonymous_requester_cannot_pay(configured):
    with pytest.raises(ProjectError, match="requester_pays needs credentials"):
        configured({}, requester_pays=True, use_unsigned_session=True)


def test_reading_local_files_loads_no_s3_library():
    script = "import sys, geo_assets.sources.digests; print('botocore' in sys.modules)"
    prelude = "from geo_assets.core.gdal import forgo_sessions; forgo_sessions(); "
    assert subprocess.check_output([sys.executable, "-c", prelude + script]) == b"False\n"

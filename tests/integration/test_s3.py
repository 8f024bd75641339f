"""Scenes and the store in a bucket of a real S3 server."""

import hashlib
from concurrent.futures import ThreadPoolExecutor

import pytest

from geo_assets.core.errors import SourceError, StoreError
from geo_assets.sources.listing import list_scenes
from tests.support.s3 import KEY, SECRET
from tests.support.scenes import BLUE, GREEN, RED, flat, placed, texture, tile_at, write_world_file
from tests.support.site import LAYER, command
from tests.support.victim import Victim
from tests.support.web import forward, web_server


def deliver(site, bucket, name, *scene, **profile):
    """To the bucket, and to the folder that a clean build reads."""
    bucket.put(f"in/{name}", site.deliver(name, *scene, **profile).read_bytes())


@pytest.fixture
def remote(site, bucket):
    site.configure(source=bucket.uri("in"))
    return site


def test_a_bucket_as_source_and_store_gives_what_folders_give(remote, bucket, server):
    remote.configure_project(store=bucket.uri("our store"))
    odd = "sub dir/b [1] é+%20#?.TIF"
    deliver(remote, bucket, "a.tif", texture(1, 400, 300), 20, 20)
    deliver(remote, bucket, odd, texture(2), 200, 100)
    deliver(remote, bucket, "far.tif", flat(GREEN), 20 * 256, 20)
    for clutter in ("in/README.txt", "in/._a.tif", "in/sub dir/", "in2/a.tif"):
        bucket.put(clutter, b"")
    remote.build()
    assert remote.published() == remote.clean_build(server)
    digest = hashlib.sha256((remote.scenes / "a.tif").read_bytes()).digest()
    assert remote.sql("SELECT uri FROM source WHERE sha256 = %s", digest) == [
        (bucket.uri("in/a.tif"),)
    ]

    deliver(remote, bucket, "a.tif", flat(BLUE), 20, 20)
    bucket.delete(f"in/{odd}")
    (remote.scenes / odd).unlink()
    assert tile_at(20) not in remote.rebuild()
    assert remote.published() == remote.clean_build(server)

    stored = bucket.head(f"our store/{remote.span_of(tile_at()).name}")
    assert {name.lower(): value for name, value in stored["Metadata"].items()} == {
        "recipe-version": remote.ledger()[tile_at()].recipe_version.hex()
    }


def test_a_new_etag_for_the_same_bytes_builds_nothing(remote, bucket):
    deliver(remote, bucket, "a.tif", flat(RED))
    remote.build()
    etag, where = bucket.head("in/a.tif")["ETag"], {"Bucket": bucket.name, "Key": "in/a.tif"}
    where["UploadId"] = bucket.client.create_multipart_upload(**where)["UploadId"]
    data = (remote.scenes / "a.tif").read_bytes()
    part = bucket.client.upload_part(**where, PartNumber=1, Body=data)
    parts = {"Parts": [{"ETag": part["ETag"], "PartNumber": 1}]}
    assert bucket.client.complete_multipart_upload(**where, MultipartUpload=parts)["ETag"] != etag
    assert (remote.build().built, remote.status().revision) == (0, 1)


def test_a_sidecar_in_the_bucket_places_its_scene(remote, bucket):
    remote.configure(crs="EPSG:3857")
    deliver(remote, bucket, "a.png", flat(RED), driver="PNG")
    for left in (0, 1):
        write_world_file(remote.scenes / "a.pgw", placed(256 * left + 20, 20))
        bucket.put("in/a.PGW", (remote.scenes / "a.pgw").read_bytes())
        remote.build()
        assert {tile for tile in remote.tiles() if tile.z == 10} == {tile_at(left)}


@pytest.mark.long
def test_a_listing_longer_than_a_page_is_whole(remote, bucket):
    names = [f"{number:04}.tif" for number in range(1005)]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda name: bucket.put(f"in/{name}", b""), names))
    assert [one.name for one in list_scenes(remote.project.layers[LAYER])] == names
    remote.configure(source=bucket.uri("in/100?.tif"), exclude=["1004.tif"])
    assert [one.name for one in list_scenes(remote.project.layers[LAYER])] == names[1000:1004]


@pytest.mark.long
def test_a_scene_beside_a_correction_is_read_by_range_and_not_whole(remote, bucket):
    deliver(remote, bucket, "a.tif", texture(1, 6000, 1000), tiled=True)
    remote.build()
    deliver(remote, bucket, "b.tif", flat((*RED, 128)), 20, 20, alpha="yes", photometric="rgb")
    with web_server(lambda request: forward(request, bucket.endpoint)) as proxy:
        remote.configure_project(s3={"endpoint_url": proxy.url})
        remote.build()
    fetched = sum(one.sent for one in proxy.requests if one.path.endswith("/a.tif"))
    assert 0 < fetched < 0.7 * (remote.scenes / "a.tif").stat().st_size


@pytest.mark.long
def test_requests_that_fail_for_a_while_are_repeated(remote, bucket, server):
    deliver(remote, bucket, "a.tif", flat(RED), 20, 20)
    refused = set()

    def refuse_each_once(request):
        if (kind := (request.method, request.path.partition("?")[0][-4:])) in refused:
            return forward(request, bucket.endpoint)
        refused.add(kind)
        return 503, {}, b"<Error><Code>SlowDown</Code></Error>"

    with web_server(refuse_each_once) as proxy:
        remote.configure_project(store=bucket.uri("store"), s3={"endpoint_url": proxy.url})
        remote.build()
    assert refused >= {("GET", ".tif"), ("PUT", "pack")}
    assert remote.published() == remote.clean_build(server)


@pytest.mark.long
def test_retries_are_bounded_and_an_outage_withdraws_nothing(remote, bucket):
    deliver(remote, bucket, "a.tif", flat(RED))
    remote.build()
    with web_server(lambda _: (503, {}, b"<Error><Code>SlowDown</Code></Error>")) as broken:
        remote.configure_project(s3={"endpoint_url": broken.url, "max_attempts": 3})
        with pytest.raises(SourceError, match=r"SlowDown\. Nothing was withdrawn"):
            remote.plan()
    assert len(broken.requests) == 3


def test_a_bucket_that_does_not_exist_is_named(site, bucket):
    site.deliver("a.tif", flat(RED))
    site.configure_project(store="s3://no-such-bucket/store")
    with pytest.raises(StoreError, match=r"bucket of s3://no-such-bucket/store.* does not exist"):
        site.build()


@pytest.mark.long
def test_a_profile_gives_the_credentials_and_the_endpoint(site, bucket, tmp_path):
    deliver(site, bucket, "a.tif", flat(RED))
    (config := tmp_path / "config").write_text(
        f"[profile maps]\nendpoint_url = {bucket.endpoint}\n"
        f"aws_access_key_id = {KEY}\naws_secret_access_key = {SECRET}\n"
    )
    site.configure_project(s3={"profile_name": "maps"})
    wrong = {"AWS_SECRET_ACCESS_KEY": "wrong", "AWS_ENDPOINT_URL": ""}
    done = command(site.folder, "init", bucket.uri("in"), AWS_CONFIG_FILE=str(config), **wrong)
    assert "Added layer in to geo-assets.toml: 1 scene" in done.stdout


def output_of_a_build(site, status):
    with Victim(site, "build") as build:
        assert build.wait() == status, build.output
        return build.output


@pytest.mark.long
def test_secrets_are_in_no_message_event_or_lineage_row(site, bucket):
    deliver(site, bucket, "a.tif", flat(RED))
    signed = bucket.signed_url("in/a.tif")
    site.configure_project(store=bucket.uri("store"))
    site.configure(source=signed)
    shown = [output_of_a_build(site, 0)]
    assert site.sql("SELECT uri FROM source") == [(signed.partition("?")[0],)]

    def echo_the_request(request):
        if "a.tif" not in request.path:
            return forward(request, bucket.endpoint)
        quoted = f"{request.path} {request.headers}"
        return 403, {}, f"<Error><Code>AccessDenied</Code>{quoted}</Error>".encode()

    with web_server(echo_the_request) as proxy:
        site.configure_project(s3={"endpoint_url": proxy.url})
        for source in (bucket.uri("in"), signed.replace(bucket.endpoint, proxy.url)):
            site.configure(source=source)
            shown.append(output_of_a_build(site, 1))
            assert "AccessDenied" in shown[-1] or "403" in shown[-1]

    seen = site.everything_recorded() + "".join(shown)
    assert "STEP_FAILURE" in seen
    for secret in (KEY, SECRET, signed.rpartition("Signature=")[2]):
        assert secret not in seen

"""Buckets with a region, a price, Object Lock or odd keys, and servers that lack DeleteObjects."""

import base64
import hashlib
import random
from urllib.parse import parse_qs, quote, unquote, urlsplit
from uuid import uuid4

import pytest

from geo_assets.core.errors import SourceError, StoreError
from geo_assets.core.locations import S3Access
from geo_assets.project.reading import make_project
from geo_assets.sources.listing import list_scenes
from geo_assets.storage.backends import Label
from geo_assets.storage.bucket_store import BucketStore
from geo_assets.storage.remote.objects import describe, read_all
from geo_assets.storage.store import StoreObject
from geo_assets.storage.stores import backend_at
from tests.support.web import forward, web_server

LABEL = Label(bytes(32), "image/png", "no-cache")
LARGE = random.Random(1).randbytes(9 << 20)
"""Enough for a multipart upload."""
ODD_KEYS = ["/lead.tif", "./a.tif", "b/../c.tif", "d//e.tif", "f\x01\r\n.tif", "g +%2F&<é>.tif"]


@pytest.fixture
def bucket(new_bucket):
    return new_bucket()


def listed(tmp_path, endpoint, source, **settings):
    document = {"s3": {"endpoint_url": endpoint}, "layers": {"a": {"source": source, **settings}}}
    return list_scenes(make_project(document, tmp_path / "geo-assets.toml").layers["a"])


def use_every_request(store, tmp_path):
    (large := tmp_path / "large").write_bytes(LARGE)
    store.put([StoreObject("a/small", b"small"), StoreObject("a/empty", b"")])
    store.put_file("a/large", large)
    assert store.get_range("a/small", 1, 3) == b"mal"
    assert store.sizes(["a/small", "a/empty", "a/none"]) == [5, 0, None]
    assert store.get("a/large") == LARGE
    store.delete(["a/small", "a/none"])
    assert list(store.listing("a")) == ["a/empty", "a/large"]


def test_every_write_to_a_locked_bucket_has_the_md5_of_its_body(bucket, tmp_path):
    bucket.client.create_bucket(Bucket=(name := uuid4().hex), ObjectLockEnabledForBucket=True)
    rule = {"DefaultRetention": {"Mode": "GOVERNANCE", "Days": 1}}
    bucket.client.put_object_lock_configuration(
        Bucket=name, ObjectLockConfiguration={"ObjectLockEnabled": "Enabled", "Rule": rule}
    )
    with web_server(lambda request: forward(request, bucket.endpoint)) as proxy:
        use_every_request(BucketStore(f"s3://{name}/s", S3Access(endpoint_url=proxy.url)), tmp_path)
    writes = [r for r in proxy.requests if r.method == "PUT" or r.path.endswith("?delete")]
    assert len(writes) == 5  # Two objects, two parts and the deletion.
    for write in writes:
        assert base64.b64decode(write.headers["Content-MD5"]) == hashlib.md5(write.body).digest()
        assert not any("checksum" in header.lower() for header in write.headers)


def test_every_request_accepts_the_charges_of_a_requester_pays_bucket(bucket, tmp_path):
    def charge(request):
        signed = "x-amz-request-payer" in request.headers["Authorization"]
        if signed and request.headers["x-amz-request-payer"] == "requester":
            return forward(request, bucket.endpoint)
        return 403, {}, b"<Error><Code>AccessDenied</Code></Error>"

    with web_server(charge) as proxy:
        with pytest.raises(StoreError, match="requester_pays = true"):
            BucketStore(bucket.uri("s"), S3Access(endpoint_url=proxy.url)).get("a")
        paying = S3Access(endpoint_url=proxy.url, requester_pays=True)
        use_every_request(BucketStore(bucket.uri("s"), paying), tmp_path)


@pytest.mark.parametrize(
    "redirect",
    [
        (301, {"x-amz-bucket-region": "eu-west-1"}, b"<Code>PermanentRedirect</Code>"),
        (400, {}, b"<Code>AuthorizationHeaderMalformed</Code><Region>eu-west-1</Region>"),
    ],
)
@pytest.mark.parametrize("first", ["PUT", "HEAD", "list"])
def test_a_bucket_in_another_region_is_found_once(bucket, redirect, first):
    def answer(request):
        if "/eu-west-1/s3/" in request.headers["Authorization"]:
            return forward(request, bucket.endpoint)
        refused.append(request)
        return *redirect[:2], b"<Error>%s</Error>" % redirect[2] * (request.method != "HEAD")

    refused = []
    bucket.put("s/a/b", b"b")
    with web_server(answer) as proxy:
        store = BucketStore(bucket.uri("s"), S3Access(endpoint_url=proxy.url, max_attempts=1))
        requests = {
            "PUT": lambda: store.put([StoreObject("a/b", b"b")]) is None,
            "HEAD": lambda: store.sizes(["a/b"]) == [1],
            "list": lambda: list(store.listing("a")) == ["a/b"],
        }
        assert all(requests[name]() for name in [first, *requests])
        refused.clear()
        assert all(request() for request in requests.values())
    assert refused == []


@pytest.mark.parametrize(
    "reply",
    [
        (501, {}, b"<Error><Code>NotImplemented</Code></Error>"),
        (400, {}, b"<Error><Code>InvalidArgument</Code></Error>"),
        (405, {}, b""),
        (200, {}, b"<DeleteResult><Error><Key>a</Key><Code>SlowDown</Code></Error></DeleteResult>"),
    ],
)
def test_objects_that_delete_objects_leaves_are_deleted_singly(bucket, tmp_path, reply):
    for key in "abc":
        bucket.put(key, b"x")
    with web_server(lambda r: reply if r.method == "POST" else forward(r, bucket.endpoint)) as at:
        backend_at(bucket.uri(), S3Access(endpoint_url=at.url)).delete(["a", "b", "gone"])
    assert bucket.keys() == ["c"]


def test_a_deletion_that_is_refused_names_the_object(bucket):
    with (
        web_server(lambda _: (403, {}, b"<Error><Code>AccessDenied</Code></Error>")) as server,
        pytest.raises(StoreError, match="s/a failed: AccessDenied"),
    ):
        BucketStore(bucket.uri("s"), S3Access(endpoint_url=server.url)).delete(["a"])


def test_a_multipart_upload_keeps_its_label_or_leaves_no_parts(bucket, tmp_path):
    (large := tmp_path / "large").write_bytes(LARGE)
    backend_at(bucket.uri(), S3Access(bucket.endpoint)).put_draft(large, "a", LABEL)
    found = bucket.head("a")
    assert (found["ContentType"], found["CacheControl"]) == ("image/png", "no-cache")
    assert list(found["Metadata"].values()) == ["00" * 32]

    def refuse_a_part(request):
        is_refused = "partNumber=2" in request.path
        return (403, {}, b"") if is_refused else forward(request, bucket.endpoint)

    with web_server(refuse_a_part) as proxy, pytest.raises(StoreError, match="403"):
        backend_at(bucket.uri(), S3Access(proxy.url)).put_draft(large, "b", LABEL)
    assert "Uploads" not in bucket.client.list_multipart_uploads(Bucket=bucket.name)


def test_an_empty_object_is_described(bucket):
    bucket.put("empty.prj", b"")
    assert describe(bucket.uri("empty.prj"), S3Access(bucket.endpoint)).size == 0


def test_one_named_object_lists_only_itself_and_its_sidecars(bucket, tmp_path):
    for key in ("a.tif", "a.tif.aux.xml", "A.TFW", "ab.tif", "other/a.tif"):
        bucket.put(f"in/{key}", b"x")
    with web_server(lambda request: forward(request, bucket.endpoint)) as proxy:
        (scene,) = listed(tmp_path, proxy.url, bucket.uri("in/a.tif"))
    assert {file.name for file in scene.all} == {"a.tif", "a.tif.aux.xml", "A.TFW"}
    prefixes = {parse_qs(urlsplit(r.path).query)["prefix"][0] for r in proxy.requests}
    assert prefixes == {"in/a.", "in/A."}


def test_an_archive_that_is_published_in_the_source_is_no_scene(bucket, tmp_path):
    for key in ("in/a.tif", "in/out.mbtiles", "in/out/1/0/0.png"):
        bucket.put(key, b"x")
    targets = [bucket.uri("in/out.mbtiles"), bucket.uri("in/out")]
    scenes = listed(tmp_path, bucket.endpoint, bucket.uri("in"), publish=targets)
    assert [scene.name for scene in scenes] == ["a.tif"]


def any_keys(objects):
    """Answer as S3 does for keys that MinIO refuses. It lacks DeleteObjects and paging."""

    def answer(request):
        path, _, query = request.path.partition("?")
        key, asked = unquote(path).split("/", 2)[2:], parse_qs(query)
        if "list-type" in asked:
            prefix, rows = asked.get("prefix", [""])[0], {}
            for name in sorted(name for name in objects if name.startswith(prefix)):
                folder, slash, _ = name.removeprefix(prefix).partition("/")
                if slash and "delimiter" in asked:
                    row = f"<CommonPrefixes><Prefix>{quote(prefix + folder)}/</Prefix>"
                    rows[f"{row}</CommonPrefixes>"] = None
                else:
                    facts = "<Size>1</Size><LastModified>2020-01-01T00:00:00.000Z</LastModified>"
                    rows[f"<Contents><Key>{quote(name)}</Key>{facts}</Contents>"] = None
            head = "<IsTruncated>false</IsTruncated><EncodingType>url</EncodingType>"
            return 200, {}, f"<ListBucketResult>{head}{''.join(rows)}</ListBucketResult>".encode()
        if request.method == "POST":
            return 501, {}, b""
        if request.method == "PUT":
            objects[key[0]] = request.body
        elif request.method == "DELETE":
            del objects[key[0]]
        return 200, {}, objects[key[0]] if request.method == "GET" else b""

    return answer


@pytest.mark.parametrize("prefix", ["", "in/", "in//./"])
def test_odd_keys_in_a_source_are_read_exactly(tmp_path, prefix):
    objects = {prefix + key: key.encode() for key in [*ODD_KEYS, "marker.tif/", ".hidden/a.tif"]}
    with web_server(any_keys(objects)) as server:
        scenes = listed(tmp_path, server.url, f"s3://maps/{prefix}")
        access = S3Access(server.url)
        found = {scene.name: read_all(scene.rasters[0].location, access) for scene in scenes}
    assert found == {key: key.encode() for key in ODD_KEYS}


def test_a_key_that_cannot_be_recorded_is_named_until_it_is_excluded(tmp_path):
    with web_server(any_keys({"a.tif": b"", "bad\0.tif": b""})) as server:
        with pytest.raises(SourceError, match=r"(?s)bad\\x00\.tif.*exclude"):
            listed(tmp_path, server.url, "s3://maps")
        assert len(listed(tmp_path, server.url, "s3://maps", exclude=["bad*"])) == 1


def test_odd_keys_in_a_store_are_listed_and_deleted_exactly():
    objects = {f"s/a/{key}": b"x" for key in ["", "e.tif", *ODD_KEYS]}
    with web_server(any_keys(objects)) as server:
        store = BucketStore("s3://maps/s", S3Access(server.url))
        assert set(store.listing("a")) == {f"a/{key}" for key in ["e.tif", *ODD_KEYS]}
        store.delete([f"a/{key}" for key in ODD_KEYS])
    assert set(objects) == {"s/a/", "s/a/e.tif"}


def test_folder_markers_and_odd_keys_are_not_taken_for_published_tiles(tmp_path):
    objects = {"/out//maps/": b""}
    with web_server(any_keys(objects)) as server:
        destination = backend_at("s3://maps//out//maps", S3Access(server.url))
        assert destination.is_empty()
        objects |= {f"/out//maps/{key}": b"x" for key in ("1/0/", "1//0.png", "/1/0/1.png")}
        destination.write("1/0/0.png", b"tile", LABEL)
        assert (destination.folders("1"), list(destination.files("1/0"))) == (["0"], ["0.png"])
    assert objects["/out//maps/1/0/0.png"] == b"tile"

"""Slow, broken and throttled transfers, from a bucket and from a web server."""

import random
import ssl
import subprocess
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from uuid import uuid4

import pytest

from geo_assets.core.locations import S3Access
from geo_assets.storage.remote import retries
from geo_assets.storage.remote.failures import Denied, Missing, RemoteError, Replaced
from geo_assets.storage.remote.objects import (
    describe,
    list_objects,
    read_all,
    read_pieces,
    read_range,
)
from geo_assets.storage.remote.s3.bucket import Bucket
from tests.support.web import web_server

DATA = random.Random(1).randbytes(3000)
SLOW_DOWN = 503, {}, b"<Error><Code>SlowDown</Code></Error>"


@pytest.fixture(autouse=True)
def pauses(monkeypatch):
    """The pauses between attempts, which are noted and not waited for."""
    noted = []
    monkeypatch.setattr(retries, "sleep", noted.append)
    return noted


@pytest.fixture(params=["s3", "web"])
def serving(request):
    @contextmanager
    def serve(answer, tls=None, **settings):
        with web_server(answer, tls) as server:
            root = f"s3://{uuid4().hex}" if request.param == "s3" else server.url
            server.location = f"{root}/a.tif"
            server.access = S3Access(endpoint_url=server.url, **settings)
            yield server

    return serve


def ranged(request, etag='"1"'):
    """Answer for DATA as RFC 9110 says."""
    if "Range" not in request.headers:
        return 200, {"ETag": etag, "Content-Length": len(DATA)}, DATA
    first, last = request.headers["Range"].removeprefix("bytes=").split("-")
    part = DATA[int(first) : int(last or len(DATA)) + 1]
    span = f"bytes {first}-{int(first) + len(part) - 1}/{len(DATA)}"
    return 206, {"ETag": etag, "Content-Range": span, "Content-Length": len(part)}, part


def test_a_download_may_outlast_the_timeout_while_bytes_arrive(serving, monkeypatch):
    monkeypatch.setattr(retries, "STALL_SECONDS", 1.0)

    def trickle():
        for start in range(0, len(DATA), 100):
            time.sleep(0.04)
            yield DATA[start : start + 100]

    with serving(lambda _: (200, {"Content-Length": len(DATA)}, trickle()), max_attempts=1) as at:
        assert read_all(at.location, at.access) == DATA


@pytest.mark.long
def test_an_upload_may_outlast_the_timeout_while_bytes_leave(monkeypatch):
    monkeypatch.setattr(retries, "STALL_SECONDS", 1.5)
    received = []

    class SlowReader(BaseHTTPRequestHandler):
        def do_PUT(self):
            for _ in range(64):
                time.sleep(0.05)
                received.append(len(self.rfile.read(1 << 20)))
            self.send_response_only(200)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), SlowReader) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        access = S3Access(f"http://127.0.0.1:{server.server_port}", max_attempts=1)
        Bucket("maps", access).put("a", bytes(64 << 20))
    assert sum(received) == 64 << 20


def test_a_stall_times_out(serving, monkeypatch):
    monkeypatch.setattr(retries, "STALL_SECONDS", 0.1)
    over = threading.Event()

    def stall():
        yield DATA[:10]
        over.wait()

    with serving(lambda _: (200, {"Content-Length": len(DATA)}, stall()), max_attempts=1) as at:
        try:
            with pytest.raises(RemoteError, match="stalled"):
                read_all(at.location, at.access)
        finally:
            over.set()


def test_a_download_that_keeps_breaking_resumes_until_it_is_whole(serving):
    def cut_short(request):
        status, headers, body = ranged(request)
        return status, headers, iter([body[:500]])

    with serving(cut_short, max_attempts=2) as at:
        assert b"".join(read_pieces(at.location, at.access)) == DATA
        assert len(at.requests) == 6
        with pytest.raises(RemoteError):
            read_all(at.location, at.access)


def test_two_versions_are_never_joined(serving):
    def replace_midway(request):
        status, headers, body = ranged(request, etag=f'"{len(at.requests)}"')
        return status, headers, iter([body[:500]])

    with serving(replace_midway) as at, pytest.raises(Replaced):
        list(read_pieces(at.location, at.access))


def test_throttling_is_waited_out_for_about_a_minute_and_no_longer(serving, pauses):
    with serving(lambda request: SLOW_DOWN if sum(pauses) < 45 else ranged(request)) as at:
        assert read_range(at.location, '"1"', 5, 50, at.access) == DATA[5:50]
    pauses.clear()
    with serving(lambda _: SLOW_DOWN) as at, pytest.raises(RemoteError, match="SlowDown"):
        read_all(at.location, at.access)
    assert sum(pauses) < 90


@pytest.mark.parametrize(("asked", "waited"), [("20", 20), ("86400", 60)])
def test_retry_after_is_obeyed_up_to_a_minute(serving, pauses, asked, waited):
    with serving(lambda r: ranged(r) if pauses else (429, {"Retry-After": asked}, b"")) as at:
        assert read_all(at.location, at.access) == DATA
    assert pauses == [waited]


@pytest.mark.parametrize(("status", "error"), [(401, Denied), (403, Denied), (404, Missing)])
def test_a_refusal_is_not_repeated(serving, status, error):
    with serving(lambda _: (status, {}, b"")) as at, pytest.raises(error):
        describe(at.location, at.access)
    assert len(at.requests) == 1


def test_a_server_that_ignores_ranges_is_named(serving):
    with (
        serving(lambda _: (200, {"ETag": '"1"'}, DATA)) as at,
        pytest.raises(RemoteError, match="does not answer requests for a range"),
    ):
        read_range(at.location, '"1"', 5, 50, at.access)


def test_an_object_with_no_etag_keeps_the_version_that_was_recorded_for_it():
    headers = {"Content-Range": "bytes 0-0/7", "Last-Modified": "Thu, 01 Jan 1970 00:01:40 GMT"}
    with web_server(lambda _: (206, headers, b"x")) as server:
        assert describe(f"{server.url}/a.tif", S3Access()).version == "7:100.0"


@pytest.mark.parametrize(
    "page",
    [
        b"",
        b"<html><body>Sign in</body></html>",
        b"not XML",
        b"<ListBucketResult><IsTruncated>true</IsTruncated></ListBucketResult>",
    ],
)
def test_a_reply_that_is_no_whole_listing_is_not_taken_for_an_empty_one(page):
    with (
        web_server(lambda _: (200, {}, page)) as server,
        pytest.raises(RemoteError, match="failed"),
    ):
        list(list_objects(f"s3://{uuid4().hex}/in", S3Access(endpoint_url=server.url)))


def test_a_private_authority_is_trusted_once_it_is_named(serving, tmp_path, monkeypatch):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    command = "openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=test"
    files = ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate]
    subprocess.run([*command.split(), *files], check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    monkeypatch.delenv("REQUESTS_CA_BUNDLE", raising=False)
    with serving(ranged, tls) as at:
        variable = "AWS_CA_BUNDLE" if at.location.startswith("s3:") else "SSL_CERT_FILE"
        with pytest.raises(RemoteError, match=f"(?s)not trusted.*{variable}"):
            read_all(at.location, at.access)
    monkeypatch.setenv(variable, str(certificate))
    with serving(ranged, tls) as at:
        assert read_all(at.location, at.access) == DATA


def test_the_proxy_variables_apply(serving, monkeypatch):
    with web_server(ranged) as proxy, serving(lambda _: (404, {}, b"")) as at:
        for name in ("NO_PROXY", "no_proxy"):
            monkeypatch.delenv(name, raising=False)
        monkeypatch.setenv("http_proxy", proxy.url)
        assert read_all(at.location, at.access) == DATA
    assert proxy.requests[0].path.startswith(at.url)

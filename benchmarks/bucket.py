"""Run a MinIO server on the loopback interface, and count the requests that it gets."""

import os
import re
import secrets
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import requests

from benchmarks.workplace import emptied, peer


@dataclass(frozen=True, slots=True)
class Bucket:
    endpoint: str

    @property
    def settings(self) -> str:
        """The lines of a project file that put the store in the bucket."""
        return f'store = "s3://store/a"\ns3 = {{ endpoint_url = "{self.endpoint}" }}\n'

    def requests(self) -> int:
        """Return the number of requests so far."""
        metrics = requests.get(f"{self.endpoint}/minio/metrics/v3/api/requests", timeout=60).text
        counts = re.findall(r"^minio_api_requests_total\S* (\S+)", metrics, re.MULTILINE)
        return int(sum(map(float, counts)))


@contextmanager
def new_bucket(work: Path) -> Iterator[Bucket]:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        address = f"127.0.0.1:{listener.getsockname()[1]}"
    folder, key, secret = emptied(work / "minio"), "benchmark", secrets.token_hex(16)
    (folder / "store").mkdir()
    os.environ.update(
        AWS_ACCESS_KEY_ID=key, AWS_SECRET_ACCESS_KEY=secret, AWS_EC2_METADATA_DISABLED="true"
    )
    settings = {
        "ROOT_USER": key,
        "ROOT_PASSWORD": secret,
        "BROWSER": "off",
        "UPDATE": "off",
        "PROMETHEUS_AUTH_TYPE": "public",
    }
    server = subprocess.Popen(
        [peer(work, "minio", "minio-server"), "server", "--quiet", "--address", address, folder],
        env={"HOME": str(work)} | {f"MINIO_{name}": value for name, value in settings.items()},
        stdout=subprocess.DEVNULL,
    )
    try:
        while server.poll() is None:
            with suppress(requests.ConnectionError):
                if requests.get(f"http://{address}/minio/health/cluster", timeout=60).ok:
                    break
            time.sleep(0.2)
        yield Bucket(f"http://{address}")
    finally:
        server.terminate()
        server.wait()

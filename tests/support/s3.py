"""One real S3 server for a test process, which hands out buckets."""

from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any
from uuid import uuid4

import boto3
from botocore.exceptions import BotoCoreError, ClientError

from tests.support.services import eventually, free_port, is_listening, program, running

KEY, SECRET = "TESTKEYID5XQ", "test-secret-7f3a9c1e"


@dataclass
class Bucket:
    name: str
    endpoint: str
    client: Any

    def uri(self, key=""):
        return f"s3://{self.name}/{key}".removesuffix("/")

    def put(self, key, data):
        self.client.put_object(Bucket=self.name, Key=key, Body=data)

    def upload(self, folder, prefix):
        for path in folder.rglob("*"):
            if path.is_file():
                self.put(f"{prefix}/{path.relative_to(folder)}", path.read_bytes())

    def get(self, key):
        return self.client.get_object(Bucket=self.name, Key=key)["Body"].read()

    def head(self, key):
        return self.client.head_object(Bucket=self.name, Key=key)

    def delete(self, *keys):
        for key in keys:
            self.client.delete_object(Bucket=self.name, Key=key)

    def keys(self, prefix=""):
        pages = self.client.get_paginator("list_objects_v2").paginate(
            Bucket=self.name, Prefix=prefix
        )
        return [found["Key"] for page in pages for found in page.get("Contents", ())]

    def signed_url(self, key):
        return self.client.generate_presigned_url("get_object", {"Bucket": self.name, "Key": key})


@contextmanager
def s3_server(folder):
    """Gives a function that makes a new bucket."""
    port = free_port()
    endpoint = f"http://127.0.0.1:{port}"
    client = boto3.client(
        "s3",
        endpoint_url=endpoint,
        aws_access_key_id=KEY,
        aws_secret_access_key=SECRET,
        config=boto3.session.Config(signature_version="s3v4"),
    )
    environment = {
        "HOME": str(folder),
        "MINIO_ROOT_USER": KEY,
        "MINIO_ROOT_PASSWORD": SECRET,
        "MINIO_BROWSER": "off",
        "MINIO_UPDATE": "off",
    }

    def answers():
        with suppress(BotoCoreError, ClientError):
            return is_listening(port) and client.list_buckets()

    def new_bucket():
        client.create_bucket(Bucket=(name := f"test-{uuid4().hex}"))
        return Bucket(name, endpoint, client)

    arguments = [program("minio"), "server", "--address", f"127.0.0.1:{port}", folder / "data"]
    with running(arguments, folder / "minio.log", env=environment):
        eventually(answers)
        yield new_bucket

"""obstore's clients, one for each bucket in each process."""

from datetime import timedelta
from functools import cache, lru_cache
from typing import TYPE_CHECKING

import boto3
from botocore.exceptions import NoCredentialsError
from obstore.auth.boto3 import Boto3CredentialProvider
from obstore.store import HTTPStore, S3Store

from geo_assets.locations import S3Access, is_s3, split_s3

if TYPE_CHECKING:
    from obstore.store import ClientConfig, RetryConfig


def client_for(location: str, access: S3Access) -> tuple[S3Store | HTTPStore, str]:
    """A client, and the location's path for it."""
    if is_s3(location):
        bucket, key = split_s3(location)
        return bucket_client(bucket, access), key
    return _web_client(location, access), ""


@cache
def bucket_client(bucket: str, access: S3Access) -> S3Store:
    """boto3 finds the credentials, region and endpoint, so they are those that `aws` would use."""
    session = boto3.Session(
        access.aws_access_key_id,
        access.aws_secret_access_key,
        access.aws_session_token,
        region_name=access.region_name,
        profile_name=access.profile_name,
    )
    credentials = None
    if not access.use_unsigned_session:
        if session.get_credentials() is None:
            raise NoCredentialsError
        # boto3 renews temporary credentials, but only when it is asked for them.
        credentials = Boto3CredentialProvider(session, ttl=timedelta(minutes=9))
    # The keys keep this client, which makes no request, from searching for real ones.
    found = session.client(
        "s3", endpoint_url=access.endpoint_url, aws_access_key_id="-", aws_secret_access_key="-"
    ).meta
    return S3Store(
        bucket,
        endpoint=found.endpoint_url,
        region=session.region_name or "us-east-1",
        skip_signature=access.use_unsigned_session,
        credential_provider=credentials,
        client_options=_options(found.endpoint_url, access),
        retry_config=_retries(access),
    )


@lru_cache(maxsize=64)
def _web_client(url: str, access: S3Access) -> HTTPStore:
    """For one file, because a query that signs it can only be given with the base URL."""
    return HTTPStore(url, client_options=_options(url, access), retry_config=_retries(access))


def _options(url: str, access: S3Access) -> "ClientConfig":
    return {
        "allow_http": url.startswith("http://"),
        "allow_invalid_certificates": access.verify is False,
        "timeout": timedelta(seconds=60),
    }


def _retries(access: S3Access) -> "RetryConfig":
    return {
        "max_retries": access.max_attempts - 1,
        "retry_timeout": timedelta(minutes=3),
        "backoff": {"init_backoff": timedelta(seconds=0.25), "max_backoff": timedelta(seconds=10)},
    }

"""Create a botocore client that is configured as the `aws` command's would be."""

import base64
import hashlib
import os
import ssl
from datetime import datetime
from functools import cache
from typing import Any

from botocore import UNSIGNED
from botocore.config import Config
from botocore.exceptions import NoCredentialsError
from botocore.loaders import create_loader
from botocore.session import Session
from botocore.utils import parse_timestamp

from geo_assets.core.locations import S3Access
from geo_assets.storage.remote import retries

_CONNECTIONS = 64
_loader = cache(create_loader)
"""Sessions share one loader, because reading S3's service model is most of the cost of a client."""


def create_client(access: S3Access) -> tuple[Any, int | None]:
    """Return a client that makes one attempt at each request, and the user's `max_attempts`.

    Whatever `access` leaves unset comes from AWS's variables and profile.
    """
    session = _session(access)
    options: dict[str, Any] = {
        "connect_timeout": retries.STALL_SECONDS,
        "read_timeout": retries.STALL_SECONDS,
        "max_pool_connections": _CONNECTIONS,
        "retries": {"total_max_attempts": 1, "mode": "standard"},
    }
    if access.use_unsigned_session:
        options["signature_version"] = UNSIGNED
    elif not access.aws_access_key_id and session.get_credentials() is None:
        # Fail now, because a cached client would never look for credentials again.
        raise NoCredentialsError
    if access.endpoint_url:
        # These options select AWS endpoints, so botocore refuses them with a custom endpoint.
        options["use_fips_endpoint"] = options["use_dualstack_endpoint"] = False
        options["s3"] = {"use_accelerate_endpoint": False, "use_dualstack_endpoint": False}
    client = session.create_client(
        "s3",
        endpoint_url=access.endpoint_url,
        verify=access.verify is not False and _authorities(session),
        aws_access_key_id=access.aws_access_key_id,
        aws_secret_access_key=access.aws_secret_access_key,
        aws_session_token=access.aws_session_token,
        config=Config(**options),
    )
    client.meta.events.register("before-call.s3", _use_content_md5)
    if access.requester_pays:
        client.meta.events.register("before-call.s3", _accept_charges)
    return client, access.max_attempts or session.get_config_variable("max_attempts")


def content_md5(data: bytes) -> str:
    """Return the one checksum that satisfies Object Lock and that every S3 server accepts."""
    return base64.b64encode(hashlib.md5(data, usedforsecurity=False).digest()).decode()


def _session(access: S3Access) -> Session:
    """Create a botocore session that picks its profile and region as the `aws` command does."""

    def variables(*names: str) -> list[str]:
        return [name for name in names if os.environ.get(name)]

    # For these two settings, botocore's own variables differ from those of the `aws` command.
    session = Session(
        session_vars={
            "profile": (None, variables("AWS_PROFILE", "AWS_DEFAULT_PROFILE"), None, None),
            "region": ("region", variables("AWS_REGION", "AWS_DEFAULT_REGION"), None, None),
        },
        profile=access.profile_name,
    )
    if access.region_name:
        session.set_config_variable("region", access.region_name)
    session.register_component("data_loader", _loader(session.get_config_variable("data_path")))
    parsers = session.get_component("response_parser_factory")
    parsers.set_parser_defaults(timestamp_parser=_parse_time)
    return session


def _authorities(session: Session) -> str | bool:
    """Return the CA bundle that is configured, or else the system's, or True for botocore's."""
    configured = session.get_config_variable("ca_bundle") or os.environ.get("REQUESTS_CA_BUNDLE")
    return configured or ssl.get_default_verify_paths().cafile or True


def _parse_time(value: Any) -> datetime:
    """Parse a listing's times without dateutil, which would take most of the listing's time."""
    is_iso = isinstance(value, str) and value.endswith("Z")
    return datetime.fromisoformat(value) if is_iso else parse_timestamp(value)


def _use_content_md5(params: dict[str, Any], context: dict[str, Any], **_: Any) -> None:
    """Replace the CRC32 that botocore would send, which many S3-compatible servers refuse."""
    if context.get("checksum", {}).pop("request_algorithm", None):
        params["headers"]["Content-MD5"] = content_md5(params["body"])


def _accept_charges(params: dict[str, Any], **_: Any) -> None:
    """Add the header that a requester-pays bucket requires."""
    params["headers"]["x-amz-request-payer"] = "requester"

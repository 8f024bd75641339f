"""Functions for locations, which are local paths, `s3://` URIs or web addresses."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote, urlsplit

_CREDENTIALS = re.compile(r"(?<=://)[^/\s]*@")
_QUERY = re.compile(r"\?[^\s\"'<>]*=[^\s\"'<>]*")


@dataclass(frozen=True, slots=True)
class S3Access:
    """The settings for reaching S3, named as in dagster-aws's `S3Resource`.

    A setting that is None is taken from the environment or from AWS's configuration files.
    """

    endpoint_url: str | None = None
    region_name: str | None = None
    profile_name: str | None = None
    use_unsigned_session: bool = False
    max_attempts: int | None = None
    verify: bool | None = None
    aws_access_key_id: str | None = field(default=None, repr=False)
    aws_secret_access_key: str | None = field(default=None, repr=False)
    aws_session_token: str | None = field(default=None, repr=False)
    requester_pays: bool = False


def is_s3(location: str) -> bool:
    return location.startswith("s3://")


def is_web(location: str) -> bool:
    return location.startswith(("http://", "https://"))


def is_remote(location: str) -> bool:
    return is_s3(location) or is_web(location)


def is_database(location: str) -> bool:
    """Return whether a source is a PostgreSQL URL, or an environment variable that holds one."""
    return location.startswith(("postgresql://", "postgres://", "env:"))


def split_s3(location: str) -> tuple[str, str]:
    """Return the bucket and the exact key, in which a slash is a character like any other."""
    bucket, _, key = location.removeprefix("s3://").partition("/")
    return bucket, key


def redacted(text: str) -> str:
    """Remove the passwords and query strings of all URLs in a text. A query may be a signature."""
    return _QUERY.sub("", _CREDENTIALS.sub("", text))


def shown(location: str) -> str:
    """Return a location for a message, without a URL's password or query."""
    if is_database(location) and "://" in location:
        address = location.partition("://")[2].partition("?")[0]
        # An @ after the ? may mean that the ? is in the password.
        is_unclear = "@" in location and "@" not in address
        return f"postgresql://{'' if is_unclear else address.rpartition('@')[2]}"
    return _CREDENTIALS.sub("", location.partition("?")[0]) if is_web(location) else location


def uri_of(location: str) -> str:
    """Return the URI under which the lineage records a location. It contains no secrets."""
    return (
        shown(location) if is_remote(location) or is_database(location) else Path(location).as_uri()
    )


def location_of(uri: str) -> str:
    """Convert a `file:` URI to a path, and return any other URI unchanged."""
    return unquote(urlsplit(uri).path) if uri.startswith("file:") else uri

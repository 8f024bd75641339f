"""Turning a failed request into a cause and a remedy.

A server's reply may quote the access key or the session token, and a client's message the signed
URL. So only a few plain words of either are kept.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from botocore.exceptions import BotoCoreError, ClientError, NoCredentialsError
from obstore import exceptions

from geo_assets.locations import is_s3, redacted, shown


class RemoteError(Exception):
    """For the caller to restate as a fault of the source, or of the store."""


class Missing(RemoteError):
    """There is no such object."""


class Replaced(RemoteError):
    """The object is no longer the version that was asked for."""


class Denied(RemoteError):
    """The server refused the credentials or the URL's signature, which may have expired."""


@contextmanager
def reaching(location: str) -> Iterator[None]:
    """Raises RemoteError for a request that fails inside the block."""
    try:
        yield
    except (exceptions.BaseError, OSError, ValueError, BotoCoreError, ClientError) as error:
        restated = _restate(error, location)
        # Dagster and worker pools print even a context that is suppressed.
        error.args, error.__cause__, error.__context__ = (str(restated),), None, None
        raise restated from None


def _restate(error: Exception, location: str) -> RemoteError:
    text, place = str(error), shown(location)
    code = re.search(r"<Code>(\w+)</Code>|occurred \((\w+)\)|status code: (\d+[ \w]*)", text)
    codes = re.findall(r"<Code>(\w+)</Code>", text)
    cause = codes[0] if codes else code[code.lastindex or 0] if code else None
    if isinstance(error, exceptions.PreconditionError):
        return Replaced(f"{place} has been replaced.")
    if cause == "NoSuchBucket":
        return RemoteError(
            f"The bucket of {place} does not exist.\nCreate it, or correct its name."
        )
    if isinstance(error, FileNotFoundError | exceptions.NotFoundError):
        return Missing(f"{place} does not exist.\nRestore it, or correct its address.")
    if isinstance(error, NoCredentialsError):
        return RemoteError(
            f"There are no AWS credentials for {place}.\nSet AWS_PROFILE, or AWS_ACCESS_KEY_ID and "
            "AWS_SECRET_ACCESS_KEY; or for a public bucket use_unsigned_session = true under [s3]."
        )
    if "non-partial" in text:
        return RemoteError(
            f"The server of {place} does not answer requests for a range.\n"
            "Use one that does, or copy the files."
        )
    if cause is None:
        summary = text.partition("\n")[0].rpartition(" - ")[2]
        cause = redacted(summary).rstrip(".")
    check = (
        "credentials, their rights, and the endpoint and region" if is_s3(location) else "address"
    )
    denied = isinstance(error, exceptions.PermissionDeniedError | exceptions.UnauthenticatedError)
    return (Denied if denied else RemoteError)(
        f"The request for {place} failed: {cause}.\nCheck the {check}; or try later."
    )

"""Turn an unexpected exception into a short message, and save its traceback in a file."""

import traceback
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from tempfile import NamedTemporaryFile

from geo_assets.core.errors import BuildError
from geo_assets.core.locations import redacted

_MAX_SUMMARY = 300


def unexpected_failure(subject: str, error: Exception, state_folder: Path | None) -> BuildError:
    """Save an exception's traceback, with credentials removed, and wrap the exception for the user.

    Args:
        subject: What failed, as the start of a sentence, such as "The command".
        error: The unexpected exception.
        state_folder: The project's `.geo-assets` folder, under which the traceback is saved.

    Returns:
        An error whose message summarises the cause and names the file with the traceback.
    """
    summary = redacted(str(error).strip().partition("\n")[0])[:_MAX_SUMMARY].rstrip(".")
    remedy = (
        "Check that path, its permissions and the free space, and try again."
        if isinstance(error, OSError)
        else "This may be a bug in geo-assets."
    )
    if path := _save_traceback(error, state_folder):
        remedy += f" For a bug report, the traceback is in {path}."
    cause = f"{type(error).__name__}: {summary}" if summary else type(error).__name__
    failure = BuildError(f"{subject} failed unexpectedly: {cause}.\n{remedy}")
    failure.__cause__ = error
    return failure


def _save_traceback(error: Exception, state_folder: Path | None) -> str | None:
    """Write the traceback under the state folder, or failing that in the temporary folder.

    Return the file's path, or None if neither folder can be written.
    """
    text = redacted("".join(traceback.format_exception(error)))
    prefix = f"geo-assets-{datetime.now(UTC):%Y%m%dT%H%M%SZ}-"
    for folder in (state_folder and state_folder / "failures", None):
        with suppress(OSError):
            if folder:
                folder.mkdir(exist_ok=True)
            with NamedTemporaryFile(prefix=prefix, suffix=".txt", dir=folder, delete=False) as file:
                file.write(text.encode(errors="backslashreplace"))
            return file.name
    return None

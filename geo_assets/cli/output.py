"""Print reports, error messages and progress bars to the terminal."""

import json
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Annotated

import typer

from geo_assets.cli.signals import interruptible
from geo_assets.core import json_output
from geo_assets.core.errors import GeoAssetsError, ProjectError
from geo_assets.core.progress import watching
from geo_assets.operations.failures import unexpected_failure
from geo_assets.project.reading import project_path
from geo_assets.project.settings import STATE_FOLDER

JsonOption = Annotated[bool, typer.Option("--json", help="Print the result as one JSON document.")]

_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


def say(text: str, *, to_stderr: bool = False) -> None:
    """Print text to standard output, or with `to_stderr` to standard error.

    Control characters are escaped, so that a file's name cannot send commands to the terminal.
    """
    plain = _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)
    print(plain, file=sys.stderr if to_stderr else sys.stdout, flush=True)


def report(as_json: bool, document: object, lines: Iterable[str]) -> None:
    """Print a command's result: the document if --json was given, and otherwise the lines."""
    say(
        json.dumps(document, indent=2, default=json_output.as_json) if as_json else "\n".join(lines)
    )


@contextmanager
def working(as_json: bool) -> Iterator[None]:
    """Run a command's work with progress bars and signal handling, and report any error."""
    with reporting_errors(as_json), interruptible(), _progress_bars():
        yield


@contextmanager
def reporting_errors(as_json: bool) -> Iterator[None]:
    """If the block raises an exception, print its message and exit.

    The exit status is 2 for a wrong argument or project file, and 1 for any other failure.
    """
    try:
        yield
    except (typer.Exit, typer.Abort):
        raise
    except Exception as error:
        message = _describe_failure(error)
        say(message, to_stderr=True)
        if as_json:
            report(True, {"error": message}, [])
        raise typer.Exit(2 if isinstance(error, ProjectError) else 1) from error


def _describe_failure(error: Exception) -> str:
    if isinstance(error, GeoAssetsError):
        return str(error)
    if isinstance(error, OSError):
        return f"{error}.\nCheck that path, its permissions and the free space, and try again."
    return str(unexpected_failure("The command", error, project_path().parent / STATE_FOLDER))


@contextmanager
def _progress_bars() -> Iterator[None]:
    """Show the progress of the block's tasks, if standard error is a terminal."""
    if not sys.stderr.isatty():
        yield
        return
    from rich import progress
    from rich.console import Console

    bars = progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeRemainingColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=sys.stdout.isatty(),
    )

    def show(name: str, done: float, total: float) -> None:
        """Show a single bar for the task that started last, and remove it when that task ends."""
        if done == 0 or done > total - 1e-6:
            for old in bars.task_ids:
                bars.remove_task(old)
        if done == 0:
            bars.add_task(name, total=total)
        for current in bars.task_ids:
            bars.update(current, completed=done)

    with bars, watching(show):
        yield

"""Define the subcommands of `geo-assets db`."""

from typing import Annotated

import typer

from geo_assets.cli.output import JsonOption, report, say, working
from geo_assets.operations import database
from geo_assets.project import Project, load_project, project_path
from geo_assets.project.reading import parse_project

app = typer.Typer(
    help="Start, stop and set up the database.", no_args_is_help=True, rich_markup_mode=None
)


@app.command()
def start(as_json: JsonOption = False) -> None:
    """Start the embedded database, and keep it running until `db stop`."""
    with working(as_json):
        url = database.start_database(_project_or_empty())
    report(as_json, {"running": True, "url": url}, [f"The database is running at {url}"])


@app.command()
def stop(as_json: JsonOption = False) -> None:
    """Stop the embedded database, ending its clients' sessions."""
    with working(as_json):
        was_running = database.stop_database(project_path())
    text = "The database has stopped." if was_running else "The database was not running."
    report(as_json, {"running": False, "was_running": was_running}, [text])


@app.command()
def url(as_json: JsonOption = False) -> None:
    """Print a URL for psql, QGIS or any other libpq client."""
    with working(as_json):
        address, keeps_running = database.database_url(_project_or_empty())
    if not keeps_running:
        say(
            "The embedded database stops soon after its last client disconnects. "
            "Run `geo-assets db start` to keep it running.",
            to_stderr=True,
        )
    report(as_json, {"url": address}, [address])


@app.command()
def migrate(as_json: JsonOption = False) -> None:
    """Create or upgrade the schema.

    Every command that connects to the database also does this when it is needed.
    """
    with working(as_json):
        version, applied = database.migrate_database(_project_or_empty())
    text = f"The schema is {'now' if applied else 'already'} at version {version}."
    report(as_json, {"version": version, "applied": applied}, [text])


@app.command()
def roles(
    reader: Annotated[
        str, typer.Option(metavar="ROLE", help="The role that may only read.")
    ] = "geo_assets_reader",
    writer: Annotated[
        str, typer.Option(metavar="ROLE", help="The role that may also build.")
    ] = "geo_assets_writer",
    as_json: JsonOption = False,
) -> None:
    """Set up roles for reading and for building.

    Neither role can alter the history that has been recorded.
    """
    with working(as_json):
        database.grant_database_roles(_project_or_empty(), reader, writer)
    lines = [
        f"{reader} may read, and {writer} may build. Neither can alter what is recorded.",
        "Grant each role to the logins that need it. Run this command again after an upgrade.",
    ]
    report(as_json, {"reader": reader, "writer": writer}, lines)


def _project_or_empty() -> Project:
    """Load the project, or an empty one, so that a database can be set up before any layer."""
    file = project_path()
    return load_project(file) if file.exists() else parse_project("", file)

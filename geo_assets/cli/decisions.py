"""Define the commands `approve`, `reject` and `rollback`."""

from typing import Annotated

import typer

from geo_assets.cli.arguments import LayerArgument, PeriodOption, UnredactedOption
from geo_assets.cli.output import JsonOption, report, working
from geo_assets.cli.reports import maintenance as reports
from geo_assets.project import load_project

app = typer.Typer()

ReasonOption = Annotated[str | None, typer.Option(metavar="TEXT", help="A remark for the record.")]
StagedOption = Annotated[
    int | None,
    typer.Option(
        metavar="N", min=1, max=2**31 - 1, help="The release. The default is the newest staged one."
    ),
]


@app.command()
def approve(
    layer: LayerArgument,
    release: StagedOption = None,
    reason: ReasonOption = None,
    allow_rejected: Annotated[
        bool, typer.Option("--allow-rejected", help="Approve a release that was rejected.")
    ] = False,
    allow_unredacted: UnredactedOption = False,
    period: PeriodOption = None,
    as_json: JsonOption = False,
) -> None:
    """Serve and publish a staged release.

    Give --release, so that a delivery that arrives meanwhile is not approved in its place.
    """
    from geo_assets.operations.decisions import approve

    with working(as_json):
        result = approve(
            load_project(),
            layer,
            release=release,
            reason=reason,
            period=period,
            allow_rejected=allow_rejected,
            allow_unredacted=allow_unredacted,
        )
    report(as_json, result, reports.describe_serving(result))


@app.command()
def reject(
    layer: LayerArgument,
    reason: Annotated[str, typer.Option(metavar="TEXT", help="Why the release is rejected.")],
    release: StagedOption = None,
    period: PeriodOption = None,
    as_json: JsonOption = False,
) -> None:
    """Record that a staged release will not be served."""
    from geo_assets.operations.decisions import reject

    with working(as_json):
        result = reject(load_project(), layer, reason=reason, release=release, period=period)
    report(as_json, result, reports.describe_rejection(result))


@app.command()
def rollback(
    layer: LayerArgument,
    to: Annotated[
        int | None, typer.Option(metavar="N", min=1, max=2**31 - 1, help="The release to serve.")
    ] = None,
    resume: Annotated[
        bool, typer.Option("--resume", help="Serve the newest release again.")
    ] = False,
    reason: ReasonOption = None,
    allow_unredacted: UnredactedOption = False,
    period: PeriodOption = None,
    as_json: JsonOption = False,
) -> None:
    """Serve and publish an earlier release.

    Nothing is rendered. Builds still make new releases, but none is served until --resume.
    """
    from geo_assets.operations.decisions import rollback

    with working(as_json):
        result = rollback(
            load_project(),
            layer,
            to=to,
            resume=resume,
            period=period,
            reason=reason,
            allow_unredacted=allow_unredacted,
        )
    report(as_json, result, reports.describe_serving(result))

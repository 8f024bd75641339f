"""The operations that decide which release is served: `approve`, `reject` and `rollback`."""

from collections.abc import Callable

from geo_assets.core.errors import ProjectError
from geo_assets.ledger.rows import Author
from geo_assets.operations.releases import History, history_of
from geo_assets.project import Project
from geo_assets.publish.decisions import Decider
from geo_assets.sql.database import Database
from geo_assets.storage.stores import store_of


def approve(
    project: Project,
    layer: str,
    *,
    release: int | None = None,
    reason: str | None = None,
    period: str | None = None,
    allow_rejected: bool = False,
    allow_unredacted: bool = False,
) -> History:
    """Serve and publish a staged release, and record who approved it. This ends any hold.

    Args:
        project: The project, from `load_project`.
        layer: The layer's name.
        release: The number of the release that was reviewed. The default is the newest staged one,
            which may have arrived since.
        reason: A remark for the record.
        period: The only period to approve. By default, a release of a layer with periods stands for
            the release that each period had when it was made.
        allow_rejected: Approve a release that was rejected.
        allow_unredacted: Approve a release that lacks a redaction which is now in force.

    Returns:
        The layer's history after the change.

    Raises:
        GeoAssetsError: If the release does not await approval, its tiles are damaged, a target
            cannot be written, or the command `on_publish` fails.
    """

    def act(decider: Decider) -> None:
        decider.approve(release, allow_rejected=allow_rejected)

    return _decide(project, layer, period, reason, allow_unredacted, act)


def reject(
    project: Project,
    layer: str,
    *,
    reason: str,
    release: int | None = None,
    period: str | None = None,
) -> History:
    """Record that a staged release will not be served, and why.

    The next release includes the same changes, unless the source is corrected first.

    Args:
        project: The project, from `load_project`.
        layer: The layer's name.
        reason: Why the release is rejected.
        release: The number of the release. The default is the newest staged one.
        period: The only period to reject.

    Returns:
        The layer's history after the change.

    Raises:
        GeoAssetsError: If the reason is empty, or the release does not await approval.
    """
    return _decide(project, layer, period, reason, False, lambda decider: decider.reject(release))


def rollback(
    project: Project,
    layer: str,
    *,
    to: int | None = None,
    resume: bool = False,
    period: str | None = None,
    reason: str | None = None,
    allow_unredacted: bool = False,
) -> History:
    """Serve and publish an earlier release, and keep serving it until resumed.

    Nothing is rendered. Builds continue to make releases, which are not served. Give either `to`
    or `resume`.

    Args:
        project: The project, from `load_project`.
        layer: The layer's name.
        to: The number of the release to serve. If it was staged, it must have been approved.
        resume: Serve the newest release again, or with `approval` the newest approved one.
        period: The period to roll back, which a layer with periods needs. By default `resume`
            applies to every period.
        reason: A remark for the record.
        allow_unredacted: Serve a release that lacks a redaction which is now in force.

    Returns:
        The layer's history after the change.

    Raises:
        GeoAssetsError: If the layer or the release does not exist, the release may not be served,
            its tiles have been collected or damaged, or a publish target cannot be written.
    """
    project.select(layer, period)
    if (to is None) != resume:
        raise ProjectError(
            f"rollback takes either --to N or --resume.\n`geo-assets history {layer}` lists the "
            "releases."
        )

    def act(decider: Decider) -> None:
        return decider.resume() if to is None else decider.roll_back(to)

    return _decide(project, layer, period, reason, allow_unredacted, act)


def _decide(
    project: Project,
    layer_name: str,
    period: str | None,
    reason: str | None,
    allow_unredacted: bool,
    act: Callable[[Decider], None],
) -> History:
    (layer,) = project.select(layer_name, period)
    with Database.of(project).connect() as connection:
        act(Decider(connection, store_of(project), layer, Author(None), reason, allow_unredacted))
        return history_of(connection, layer)

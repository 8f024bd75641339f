"""Approve, reject, roll back or resume, and publish the result."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from geo_assets.core.errors import LineageError, ProjectError
from geo_assets.ledger import journal, serving
from geo_assets.ledger.backup import copy_journal
from geo_assets.ledger.decisions import review_of
from geo_assets.ledger.periods import pyramids_of, require_pyramid
from geo_assets.ledger.releases import choose_release
from geo_assets.ledger.rows import Author
from geo_assets.ledger.status import layer_state
from geo_assets.lineage.json_validation import is_storable
from geo_assets.project import Layer
from geo_assets.publish.completeness import why_incomplete
from geo_assets.publish.publishing import publish_all, publishing
from geo_assets.publish.redaction import refuse_unredacted
from geo_assets.sql import Connection, fetch_one, run
from geo_assets.storage.store import Store

MAX_REASON_LENGTH = 10_000

_Choice = list[tuple[Layer, int]]
"""Pyramids, each with the number of one of its releases."""


@dataclass(frozen=True, slots=True)
class Decider:
    """Carries out one person's decision about a layer or a period.

    Each method raises GeoAssetsError, before it changes anything, if the decision is not possible.
    """

    connection: Connection
    store: Store
    layer: Layer
    author: Author
    reason: str | None
    allow_unredacted: bool = False

    def __post_init__(self) -> None:
        for text in filter(None, (self.reason, self.author.actor)):
            if len(text) > MAX_REASON_LENGTH or not is_storable(text):
                raise ProjectError(
                    "The reason or the actor cannot be recorded.\n"
                    f"Give plain text of at most {MAX_REASON_LENGTH:,} characters."
                )
        journal.check_store(self.connection, self.store)
        if self.layer.parent:
            require_pyramid(self.connection, self.layer)

    def approve(self, number: int | None, *, allow_rejected: bool = False) -> None:
        """Serve and publish a staged release. A second call finishes an interrupted one."""
        with self._locks():
            states = ("staged", "rejected") if allow_rejected else ("staged",)
            chosen = self._awaiting(number, states)
            if not chosen and not self._is_repeated(number):
                raise self._not_awaiting(number)
            for pyramid, release in chosen:
                self._check_servable(pyramid, release)
            self._record(chosen, approved=True)
            publish_all(self.connection, self.store, self.layer, self.author)

    def reject(self, number: int | None) -> None:
        """Record that a staged release will not be served."""
        if not (self.reason and self.reason.strip()):
            raise ProjectError("A rejection needs a reason.\nGive it with --reason.")
        with self._locks():
            if not (chosen := self._awaiting(number, ("staged",))):
                raise self._not_awaiting(number)
            self._record(chosen, approved=False)

    def roll_back(self, number: int) -> None:
        """Serve and publish a release, and hold it."""
        with self._locks():
            require_pyramid(self.connection, self.layer)
            review = review_of(self.connection, self.layer.name, number)
            if review in ("staged", "rejected"):
                raise LineageError(
                    f"Release {number} of {self.layer.name} has not been approved. Nothing was "
                    "changed.\nApprove it, or choose a release that has been served."
                )
            self._check_servable(self.layer, number)
            serving.roll_back(self.connection, self.layer, number, self.author, self.reason)
            copy_journal(self.connection, self.store)
            publish_all(self.connection, self.store, self.layer, self.author)

    def resume(self) -> None:
        """End each hold, and serve the newest release that needs no approval or has it."""
        with self._locks() as pyramids:
            if layer_state(self.connection, self.layer.name).newest is None:
                choose_release(self.connection, self.layer.name)  # This raises.
            states = ((each, layer_state(self.connection, each.name)) for each in pyramids)
            held = [(each, state) for each, state in states if state.held]
            for pyramid, state in held:
                if state.cleared != state.release and not self.allow_unredacted:
                    release = choose_release(self.connection, pyramid.name, state.cleared)
                    refuse_unredacted(self.connection, pyramid, release)
            for pyramid, _ in held:
                serving.roll_back(self.connection, pyramid, None, self.author, self.reason)
            copy_journal(self.connection, self.store)
            publish_all(self.connection, self.store, self.layer, self.author)

    @contextmanager
    def _locks(self) -> Iterator[list[Layer]]:
        """Keep others from releasing or publishing, and yield the periods and then the layer."""
        pyramids = pyramids_of(self.connection, self.layer)
        with ExitStack() as locks:
            for pyramid in pyramids:
                locks.enter_context(publishing(self.connection, pyramid))
            yield pyramids

    def _awaiting(self, number: int | None, reviews: tuple[str, ...]) -> _Choice:
        """Return the releases that are meant, and that are still open to a decision.

        A layer's release stands for the release that each of its periods had when it was made.
        """
        connection, chosen = self.connection, _Choice()
        named = choose_release(connection, self.layer.name, number) if number is not None else None
        for pyramid in pyramids_of(connection, self.layer):
            state = layer_state(connection, pyramid.name)
            release = state.newest if "rejected" in reviews else state.own_staged
            if named:
                where = {"layer": pyramid.name, "moment": named.released_at}
                in_period = fetch_one(connection, "release_at", **where).number
                release = named.number if pyramid.name == named.layer else in_period
            is_open = release and release > (state.cleared or 0)
            if release and is_open and review_of(connection, pyramid.name, release) in reviews:
                chosen.append((pyramid, release))
        return chosen

    def _is_repeated(self, number: int | None) -> bool:
        """Return whether the approval has been recorded, and at most its publication remains."""
        served = layer_state(self.connection, self.layer.name).release
        if not served or number not in (None, served):
            return False
        is_approved = review_of(self.connection, self.layer.name, served) == "approved"
        is_meant = bool(number or why_incomplete(self.connection, self.layer))
        return is_meant and (is_approved or bool(self.layer.settings.period))

    def _not_awaiting(self, number: int | None) -> LineageError:
        name, listing = self.layer.name, f"`geo-assets history {self.layer.whole.name}`"
        if number is None:
            remedy = f"{listing} lists its releases."
            if not self.layer.settings.approval:
                remedy = (
                    f"Set approval = true under [layers.{self.layer.whole.name}] to stage them."
                )
            return LineageError(f"No release of {name} awaits approval.\n{remedy}")
        cause, remedy = {
            "rejected": (
                "was rejected",
                "To serve it after all, approve it with --allow-rejected.",
            ),
            "staged": ("is older than one that has been served", f"{listing} lists the releases."),
        }.get(
            review_of(self.connection, name, number) or "",
            ("does not await approval", "To serve an earlier release, use `geo-assets rollback`."),
        )
        return LineageError(f"Release {number} of {name} {cause}. Nothing was changed.\n{remedy}")

    def _check_servable(self, pyramid: Layer, number: int) -> None:
        release = choose_release(self.connection, pyramid.name, number)
        if not self.allow_unredacted:
            refuse_unredacted(self.connection, pyramid, release)
        serving.check_intact(self.connection, self.store, release)

    def _record(self, chosen: _Choice, *, approved: bool) -> None:
        with self.connection.transaction():
            # These come before the journal's lock, in the order in which ingestion takes them.
            for name in sorted(pyramid.name for pyramid, _ in chosen):
                run(self.connection, "lock_head", layer=name)
            for pyramid, number in chosen:
                serving.record_review(
                    self.connection, pyramid, number, self.author, self.reason, approved=approved
                )
        copy_journal(self.connection, self.store)

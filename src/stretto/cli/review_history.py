"""Finds a change's history: its last review, and what people rejected in its repository."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace

from pydantic import ValidationError

from stretto import Model, UsageError
from stretto.core.values import schema_of
from stretto.runtime.specs import describe
from stretto.store.database import Missing
from stretto.store.records import RunRecord
from stretto.store.store import Store
from stretto.teams.review import Change, Report
from stretto.teams.review.change import Earlier, Rejection
from stretto.teams.review.history import RepositoryId, conditions_of, earlier_of
from stretto.teams.review.hosts.posting import posted_state
from stretto.teams.review.hosts.protocol import Host
from stretto.teams.review.product import Delivery, ReviewTeam

MAX_RUNS_SEARCHED = 500
MAX_REJECTIONS = 1_000
MAX_REASON_LENGTH = 1_000


@dataclass(frozen=True)
class _Review:
    name: str
    conditions: str
    earlier: Earlier


@dataclass(frozen=True)
class History:
    """What the store knows. A review that was posted is looked up only once it is needed."""

    rejections: tuple[Rejection, ...] = ()
    last: _Review | None = None
    begun: Change | None = None
    """The stored input, if the run exists and so is being resumed."""

    @classmethod
    async def read(
        cls, place: str | None, run_id: str, reuse: str | None, delivery: Delivery
    ) -> "History":
        try:
            async with Store(place, create=False) as store:
                run = await store.run(reuse) if reuse else await _last_of_pull(store, delivery)
                last = await _review_in(store, run) if run else None
                begun = None
                with suppress(UsageError, ValidationError):  # It is new, or of another team.
                    begun = schema_of(Change).read(await store.input(run_id))
                return cls(await _rejections(store, delivery.repository), last, begun)
        except Missing:
            if reuse:
                raise
            return cls()

    def earlier(
        self, conditions: str, host: Host | None, *, posts: bool, tell: Callable[[str], None]
    ) -> Earlier | None:
        """With a `host`, what is posted there counts too. For a new post it counts first."""
        last = self.last
        if host and (posts or not last or last.conditions != conditions):
            state = posted_state(host)
            if state.earlier and (not last or state.conditions == conditions):
                last = _Review(f"the last review on {host.pull}", state.conditions, state.earlier)
        if last is None:
            return None
        if last.conditions != conditions:
            tell(f"Reviewing in full, since {last.name} had another model, settings or guidelines.")
            return None
        tell(f"Reviewing what is new since {last.name}. To review it all again, add: --full")
        return last.earlier


def conditions_for(model: Model | None, team: ReviewTeam, change: Change) -> str:
    """Empty on a fleet, whose workers choose the model."""
    if model is None:
        return ""
    return conditions_of(describe(model), team.settings, change.guidelines, team.flow.version)


def as_begun(change: Change, begun: Change) -> Change:
    """A run keeps the history that it began with, although it has added to it since."""
    return replace(change, earlier=begun.earlier, rejections=begun.rejections)


async def _last_of_pull(store: Store, delivery: Delivery) -> RunRecord | None:
    if delivery.number is None:
        return None
    for run in await store.runs(MAX_RUNS_SEARCHED):
        origin = run.spec.origin
        if run.has_output and origin and origin.target == "review" and not run.spec.dry_run:
            other = Delivery.of(origin.delivery)
            if other.number == delivery.number and other.repository.is_same_as(delivery.repository):
                return run
    return None


async def _review_in(store: Store, run: RunRecord) -> _Review | None:
    output, spec = await store.call(store.overview.output, run.id), run.spec
    if not (spec.origin and spec.origin.target == "review" and spec.model):
        return None
    change = schema_of(Change).read(await store.input(run.id))
    conditions = conditions_of(spec.model, spec.origin.settings, change.guidelines, spec.version)
    # One that stopped early passes on its own history, so that its answers can be reused.
    earlier = earlier_of(schema_of(Report).read(output), change) if output else change.earlier
    return _Review(f"run {run.id}", conditions, earlier) if earlier else None


async def _rejections(store: Store, repository: RepositoryId) -> tuple[Rejection, ...]:
    """A finding's newest answer stands, whichever run it was given in."""
    answers = await store.call(store.feedback.of_team, "review")
    own = [a for a in answers if Delivery.of(a.delivery).repository.is_same_as(repository)]
    newest = {answer.finding: answer for answer in own}
    return tuple(
        Rejection(a.finding, a.file, a.message, (a.note or "")[:MAX_REASON_LENGTH])
        for a in reversed(own)
        if a is newest[a.finding] and a.answer == "rejected"
    )[:MAX_REJECTIONS]

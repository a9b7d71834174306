"""What a start or a resume asks for, and how that combines with what the run has stored."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, fields, replace
from typing import Any, Self, cast

from pydantic import ValidationError

from stretto.core import (
    Budget,
    RunRefused,
    UsageError,
    canonical,
    digest,
    explain,
    in_thread,
    schema_of,
)
from stretto.core.deps import StoredDeps
from stretto.core.journal import History
from stretto.core.values import variant
from stretto.models.model import Model
from stretto.models.protocol import ModelSource
from stretto.runtime.team import Team
from stretto.store.records import NewRun, RunOrigin, RunRecord, RunSpec
from stretto.store.store import Store

Limits = Mapping[str, Any]
"""Some of a `Budget`'s fields, by name."""

_ACCEPT = "--accept-changes (in Python, accept_changes=True)"


@dataclass(frozen=True, kw_only=True)
class RunOptions:
    """The arguments of one start or resume. What they leave unsaid stays as it is stored."""

    limits: Limits | None = None
    model: ModelSource | None = None
    origin: RunOrigin | None = None
    reuse: str | None = None
    dry_run: bool = False
    accept_changes: bool = False
    only_new: bool = False
    is_team: bool = False
    """Whether a team was given, and so has a say in the budget. A bare flow has none."""
    usual_budget: Budget | None = None
    cap: Budget | None = None
    """These two come from the run in whose step this one is started."""
    deps: StoredDeps | None = None
    conversation: str | None = None
    part_of: str | None = None
    started_by: str | None = None

    @classmethod
    def of(cls, budget: Budget | Limits | None, **others: Any) -> Self:
        limits = asdict(budget) if isinstance(budget, Budget) else budget
        try:
            Budget(**limits or {})
        except TypeError:
            raise UsageError(
                "Give the budget as Budget(seconds=, calls=, tokens=, cost=)."
            ) from None
        return cls(limits=limits, **others)

    async def new_run(
        self, run_id: str, team: Team, value: Any, default_model: ModelSource, store: Store
    ) -> NewRun:
        """The run as it is stored, if it is new."""
        input_digest = f"{digest(canonical(value))}:{variant(value)}"
        try:
            text = schema_of(team.flow.takes).dump(value)
        except ValidationError as error:
            raise UsageError(f"The run's input cannot be stored: {explain(error)}.") from None
        earlier = await store.stored(self.reuse) if self.reuse else None
        if earlier:
            self._refuse_anothers_results(earlier)
        identity = None
        if earlier and earlier.input_digest == input_digest:
            identity = earlier.spec.identity or digest(earlier.id)
        blank = RunSpec(
            dry_run=self.dry_run,
            identity=identity,
            version=team.flow.version,
            deps=self.deps,
            conversation=self.conversation,
            part_of=self.part_of,
            started_by=self.started_by,
        )
        spec = await self._over(blank, team, value, self.model or default_model)
        return NewRun(run_id, team.flow.name, text, input_digest, spec=spec)

    async def applied(
        self, stored: NewRun, team: Team, value: Any, history: History, model: ModelSource
    ) -> RunSpec:
        """The spec of a run that exists. Raises `RunRefused` if it would not go on as it began."""
        spec, run_id = stored.spec, stored.id
        if refusal := outdated(team, stored):
            raise refusal
        if spec.dry_run != self.dry_run:
            raise RunRefused(
                f"Run {run_id} is {'a' if spec.dry_run else 'not a'} dry run, and stays so. Start "
                f"a new run that keeps its model answers: --reuse {run_id} (in Python, "
                f"reuse={run_id!r})."
            )
        if not self.accept_changes:
            self._refuse_another_origin(stored)
            self._refuse_another_model(stored, history)
        return await self._over(spec, team, value, model)

    async def _over(self, spec: RunSpec, team: Team, value: Any, model: ModelSource) -> RunSpec:
        limits, budget = spec.limits, self.usual_budget or spec.budget
        if self.limits is not None:
            limits = (lasting(limits) if spec.origin else limits) | dict(self.limits)
        if self.is_team:
            budget = await in_thread(team.budget_for, value, model)
        return replace(
            spec,
            budget=replace(budget, **limits).within(self.cap),
            limits=limits,
            model=describe(self.model) if self.model else spec.model,
            origin=self.origin or spec.origin,
            reuse=self.reuse or spec.reuse,
        )

    def _refuse_anothers_results(self, earlier: NewRun) -> None:
        if earlier.spec.deps_digest != (self.deps and self.deps.digest):
            raise RunRefused(
                f"Run {earlier.id} has other deps, so its results may be another user's. Give the "
                "same deps, or do not reuse it."
            )
        # A copy outside the conversation would outlive its deletion.
        if earlier.spec.conversation not in (None, self.conversation):
            raise RunRefused(
                f"Run {earlier.id} is part of a conversation, and is reused only within it."
            )
        # "Yes" may be said twice, of two things, so the same input is not the same job.
        if self.conversation and not (self.dry_run or self.part_of):
            raise RunRefused(
                f"A new turn of a conversation reuses no run. To go on with run {earlier.id}, "
                "resume it."
            )

    def _refuse_another_origin(self, stored: NewRun) -> None:
        if not ((before := stored.spec.origin) and self.origin):
            return
        if not self.origin.has_target_of(before):
            raise RunRefused(f"Run {stored.id} is a run of {before.target}. Choose a new id.")
        if before.settings != self.origin.settings:
            raise RunRefused(
                f"Run {stored.id} was started with other settings. Continue it with: "
                f"stretto resume {stored.id}"
            )

    def _refuse_another_model(self, stored: NewRun, history: History) -> None:
        """A team may make its agents as it goes, so a resume might meet none that has answers."""
        before = stored.spec.model and stored.spec.model["name"]
        is_known = before or stored.spec.origin
        if not (self.model and is_known) or self.model.name == before:
            return
        if any(step.start.model and step.succeeded for step in history.steps.values()):
            source = f"the model {before}" if before else "a fleet's model"
            raise RunRefused(
                f"Run {stored.id} has answers from {source}. Resume it with that one, or with "
                f"{_ACCEPT}."
            )


def lasting(limits: Limits) -> dict[str, Any]:
    """A command's `--timeout` is only for the start or resume that it was given to."""
    return {name: limit for name, limit in limits.items() if name != "seconds"}


def require_repeatable(run: RunRecord) -> None:
    if run.spec.conversation:
        raise RunRefused(
            f"Run {run.id} is part of a conversation, so it is not run again. Resume it, or send "
            "a new message."
        )


def outdated(team: Team, stored: NewRun) -> RunRefused | None:
    """The refusal to go on with a run that another version of a versioned flow began."""
    if team.flow.version in (None, stored.spec.version):
        return None
    again = f"stretto rerun {stored.id}" if stored.spec.origin else f"reuse={stored.id!r}"
    return RunRefused(
        f"Run {stored.id} was begun by another version of {team.name}, whose steps differ, so it "
        f"cannot be continued. Start it again, keeping the answers that still apply, with: {again}"
    )


def describe(model: ModelSource) -> dict[str, Any]:
    """A model as it is stored with a run. Its key and the values of its headers never are."""
    if not isinstance(model, Model):
        return {"name": model.name, "is_custom": True}
    given = {field.name: getattr(model, field.name) for field in fields(model)}
    given |= {"api_key": None, "headers": None, "settings": dict(model.settings or {}) or None}
    given["header_names"] = sorted(model.headers or ()) or None
    return {name: value for name, value in given.items() if value is not None}


def model_from(described: Mapping[str, Any]) -> Model | None:
    """None for a model that only its program can make."""
    if described.get("is_custom"):
        return None
    stored = {name: value for name, value in described.items() if name != "header_names"}
    return cast(Model, schema_of(Model).check(stored))


def restored_model(
    stored: NewRun, known: Iterable[ModelSource], store: Store
) -> ModelSource | None:
    """The model that the run was given, if it was given one."""
    if not (described := stored.spec.model):
        return None
    for model in known:
        if all(describe(model).get(key) == described.get(key) for key in ("name", "base_url")):
            kept = {key: described[key] for key in ("thinking", "settings") if key in described}
            return replace(model, **kept) if kept and isinstance(model, Model) else model
    # A model's server is sent this user's key, so a store that others write cannot choose it.
    restored = None if described.get("header_names") else model_from(described)
    if restored and not (restored.base_url and store.is_shared):
        return restored
    raise RunRefused(
        f"Run {stored.id} was given the model {described['name']!r:.80}, which this runtime cannot "
        "make from the store. Resume it with model=."
    )

"""Asks a person before an effect starts in place of one that the flow has abandoned."""

from collections.abc import Sequence
from functools import partial

from stretto.core.effects import CONSENT, KnownEffect, describe, listed
from stretto.core.errors import Rejected
from stretto.core.execution import execute
from stretto.core.operation import Operation
from stretto.core.scope import Scope, current_scope
from stretto.core.values import Schema

_IDENTITIES: Schema[list[str]] = Schema(list[str])


async def clear_effect() -> None:
    """Return once the current step's effect may start. Raises if a person forbids it."""
    scope = current_scope()
    effects, name = scope.run.effects, scope.name
    try:
        if name not in effects.refused and (abandoned := await effects.abandoned_before(scope)):
            asking = Operation(CONSENT, CONSENT, _IDENTITIES, partial(_ask, scope, abandoned))
            if allowed := await execute(asking, name, len(abandoned), 0):
                effects.consent(name, allowed)
            else:
                effects.refused.add(name)
    finally:
        effects.end_turn(scope)
    if name in effects.refused:
        # As `Rejected`, so that a resume asks again and does not replay the refusal.
        raise Rejected("a person would not have it start in place of an earlier effect")


async def _ask(scope: Scope, abandoned: Sequence[KnownEffect], _: Scope) -> list[str]:
    owners = ", ".join(dict.fromkeys(effect.run_id for effect in abandoned))
    question = (
        f"A new effect is about to start: {describe(scope.title, scope.input)}.\n"
        f"The flow has not come back to what run {owners} did earlier: {listed(abandoned)}.\n"
        f"So {scope.name} may repeat that. "
        f"Allow this and later calls of {scope.name}?"
    )
    return [effect.identity for effect in abandoned] if await scope.run.confirm(question) else []

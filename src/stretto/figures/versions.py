"""Sorts a team's runs into prompt versions.

A run uses only some of its team's agents, so no digest of one run's prompts could be the version.
Runs are compared instead, on the agents that they have in common.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from stretto.core.values import digest

LOOKED_BACK = 20
ID_LENGTH = 6

Prompts = Sequence[tuple[str, str]]
"""The name and the fingerprint of each agent that a run used."""


@dataclass(eq=False)
class Version:
    fingerprints: dict[str, str]
    changed: tuple[str, ...] = ()
    """The agents that differ from the version that was in use before it."""
    id: str = ""
    """Empty until one of its runs has used an agent."""

    def differences(self, used: dict[str, str]) -> tuple[str, ...]:
        return tuple(
            name for name, mark in used.items() if self.fingerprints.get(name, mark) != mark
        )


def versions_of(runs: Sequence[Prompts]) -> list[Version]:
    """The version of each of one team's runs, which are given in order."""
    made_to_measure = {
        name for run in runs for name, uses in Counter(n for n, _ in run).items() if uses > 1
    }
    recent, versions = [Version({})], []
    for run in runs:
        used = dict(sorted(pair for pair in run if pair[0] not in made_to_measure))
        # An earlier version may fit, because a change can be undone, or two tried side by side.
        if version := next((v for v in recent if not v.differences(used)), None):
            recent.remove(version)
        else:
            version = Version({}, recent[0].differences(used))
        version.fingerprints |= used
        if used and not version.id:
            version.id = digest(*used, *used.values())[:ID_LENGTH]
        recent = [version, *recent[: LOOKED_BACK - 1]]
        versions.append(version)
    return versions

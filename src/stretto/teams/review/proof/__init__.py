"""Proof by running the changed code in the sandbox. A review without proof loads only this file."""

import shutil
from dataclasses import dataclass, field

from stretto import UsageError
from stretto.sandbox import Limits, Sandbox
from stretto.teams.review.findings import Finding
from stretto.teams.review.report import Trial


@dataclass(frozen=True, kw_only=True)
class Proving:
    """Where the reviewed code runs."""

    folder: str | None = None
    """The project. Without it, the changed files are run alone."""
    python: str | None = None
    """The interpreter that has the project's dependencies. By default, Stretto's own."""
    sandbox: Sandbox = Sandbox()  # noqa: RUF009
    limits: Limits = Limits()  # noqa: RUF009

    def require(self) -> None:
        """Raises `UsageError` if nothing could be run."""
        self.sandbox.require()
        if self.python and self.sandbox.container is None and not shutil.which(self.python):
            raise UsageError(f"--python {self.python}: there is no such program.")


@dataclass
class ProofResult:
    findings: list[Finding] = field(default_factory=list)
    trials: list[Trial] = field(default_factory=list)
    recorded: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """The calls that the tests made, by `path:function`."""

    def add(self, more: "ProofResult") -> None:
        self.findings.extend(more.findings)
        self.trials.extend(more.trials)

"""What a check finds."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Finding:
    step: str
    """The name of the step that it is about."""
    where: str
    """An edge, as `a -> b`, or a step's path in a dry run."""
    reason: str

    def __str__(self) -> str:
        return f"{self.where}: {self.reason}"

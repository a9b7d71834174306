"""What a running step is doing, which decides whether clocks tick and whether the run can go on."""

from enum import IntEnum
from typing import Protocol


class Activity(IntEnum):
    """A step that is not itself waiting has the lowest activity among its running children."""

    WORKING = 0
    QUEUED = 1
    """For its turn at something shared, such as a model."""
    ASKING = 2
    """For a person's answer."""
    BLOCKED = 3
    """For another step of the same run, through the board or a mailbox."""

    @property
    def is_idle(self) -> bool:
        return self >= Activity.ASKING

    @property
    def stops_clocks(self) -> bool:
        return self in (Activity.QUEUED, Activity.ASKING)


class Seat(Protocol):
    """A step's place under a concurrency limit. An idle step gives it up, lest it block others."""

    def notice(self, activity: Activity) -> None: ...

    async def regain(self) -> None: ...

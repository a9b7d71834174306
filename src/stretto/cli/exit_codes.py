"""What the exit code means, for every command."""

from enum import IntEnum


class Exit(IntEnum):
    YES = 0
    NO = 1
    BAD_USAGE = 2
    INCOMPLETE = 3
    WAITING = 4

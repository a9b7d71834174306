"""A wall clock that can be set, for one process."""

import time

_true_time = time.time
_offset = 0.0


def install() -> None:
    """Call it before importing anything that may keep `time.time` under a name of its own."""
    time.time = lambda: _true_time() + _offset


def jump(seconds: float) -> None:
    global _offset
    _offset += seconds

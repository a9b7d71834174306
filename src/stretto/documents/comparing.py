"""What two versions of a text share."""

from collections.abc import Sequence


def common_ends(old: Sequence[str], new: Sequence[str], spare: int = 0) -> tuple[int, int]:
    """How many parts both start with, and then end with. At least `spare` are left between."""
    most = min(len(old), len(new)) - spare
    head = next((at for at in range(most) if old[at] != new[at]), most)
    tail = next((at for at in range(most - head) if old[-1 - at] != new[-1 - at]), most - head)
    return head, tail

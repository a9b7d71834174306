"""How much of the machine this process may use."""

import os
from pathlib import Path

import psutil

CGROUP = Path("/sys/fs/cgroup")


def core_limit(cgroup: Path = CGROUP) -> int | None:
    """The cores that a container or an affinity mask allows, if the machine has more."""
    cores = psutil.cpu_count(logical=False) or psutil.cpu_count() or 1
    in_mask = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else cores
    allowed = min(in_mask, _quota(cgroup) or cores)
    return allowed if allowed < cores else None


def _quota(cgroup: Path) -> int | None:
    for names in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):
        try:
            quota, period = map(int, " ".join((cgroup / n).read_text() for n in names).split())
        except (OSError, ValueError):  # The other version of cgroups, or a quota of "max".
            continue
        if quota > 0:
            return max(quota // period, 1)
    return None

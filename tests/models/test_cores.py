import os

import psutil
import pytest

from stretto.models.local import core_limit

V1_QUOTA, V1_PERIOD = "cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"


@pytest.mark.parametrize(
    ("files", "affinity", "limit"),
    [
        ({}, 16, None),
        ({}, 3, 3),
        ({}, 12, None),
        ({"cpu.max": "max 100000\n"}, 16, None),
        ({"cpu.max": "250000 100000\n"}, 16, 2),
        ({"cpu.max": "50000 100000\n"}, 16, 1),
        ({"cpu.max": "400000 100000\n"}, 3, 3),
        ({V1_QUOTA: "-1\n", V1_PERIOD: "100000\n"}, 16, None),
        ({V1_QUOTA: "400000\n", V1_PERIOD: "100000\n"}, 16, 4),
    ],
)
def test_the_tightest_limit_on_eight_cores_of_two_threads(
    tmp_path, monkeypatch, files, affinity, limit
):
    monkeypatch.setattr(psutil, "cpu_count", lambda logical=True: 16 if logical else 8)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(affinity)), raising=False)
    (tmp_path / "cpu").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    assert core_limit(tmp_path) == limit

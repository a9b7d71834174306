import subprocess
import sys
from pathlib import Path

import pytest

LINTER = Path(__file__).parents[1] / ".ci" / "private_access.py"
OWNER = "class Step:\n    def __init__(self):\n        self._input = 1\n_LIMIT = 2\n"


@pytest.mark.parametrize(
    "use", ["step._input", "step._input = 2", "from stretto.{}.a import _LIMIT"]
)
@pytest.mark.parametrize(
    ("owner", "user", "code"),
    [("core", "core", 0), ("core", "cli", 1), ("teams/review", "teams/build", 1)],
)
def test_a_private_name_is_refused_only_outside_its_package(tmp_path, use, owner, user, code):
    for path, text in ((f"{owner}/a.py", OWNER), (f"{user}/b.py", use)):
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_text(text.format(owner.replace("/", ".")))
    assert (
        subprocess.run([sys.executable, LINTER, tmp_path], capture_output=True).returncode == code
    )

import subprocess
import sys
from pathlib import Path


def test_right_wiring_is_accepted_and_wrong_wiring_rejected():
    here = Path(__file__).parent
    command = [sys.executable, "-m", "mypy", "--strict", here / "wiring.py"]
    checked = subprocess.run(command, cwd=here.parents[1], capture_output=True, text=True)
    assert checked.returncode == 0, checked.stdout

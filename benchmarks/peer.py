"""LangGraph in an environment of its own, so that neither side loads the other's packages."""

import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).parents[1]
PINS = Path(__file__).with_name("peer.txt")
FOLDER = ROOT / ".venv-peer"

WITHOUT_TRACING = {**os.environ, "LANGSMITH_TRACING": "false", "LANGCHAIN_TRACING_V2": "false"}


def peer_python() -> Path:
    """Installs the environment if it is missing or out of date."""
    python, installed = FOLDER / "bin" / "python", FOLDER / PINS.name
    if not installed.exists() or installed.read_text() != PINS.read_text():
        print(f"Installing LangGraph into {FOLDER.name}, once.", file=sys.stderr)
        venv.create(FOLDER, clear=True, with_pip=True)
        subprocess.run([python, "-m", "pip", "install", "-q", "-r", PINS], check=True)
        installed.write_text(PINS.read_text())
    return python

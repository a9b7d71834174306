"""Runs an analyser's program."""

import asyncio
import json
import os
from pathlib import Path
from typing import Any

from stretto import StrettoError

ANALYSER_SECONDS = 120


async def reports_of(program: str, *arguments: str, folder: Path) -> list[dict[str, Any]]:
    """The JSON that it prints. It gets no variables, since those can name settings."""
    process = await asyncio.create_subprocess_exec(
        program,
        *arguments,
        stdin=asyncio.subprocess.DEVNULL,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.PIPE,
        cwd=folder,
        env={name: os.environ[name] for name in ["SYSTEMROOT"] if name in os.environ},
    )
    try:
        output, errors = await process.communicate()
    finally:
        if process.returncode is None:
            process.kill()
            await process.wait()
    if process.returncode:
        complaint = errors.decode(errors="replace").strip()
        raise StrettoError(f"{Path(program).stem} ended with an error: {complaint}")
    return list(json.loads(output))

"""Running a command with no sandbox: it is given no keys, but nothing keeps it from them."""

from pathlib import Path

from stretto.sandbox import network
from stretto.sandbox.environment import environment
from stretto.sandbox.job import Job, Launch
from stretto.sandbox.shell import script


def launch(job: Job, scratch: Path) -> Launch:
    home, temp = scratch / "home", scratch / "tmp"
    home.mkdir()
    temp.mkdir()
    settings = network.settings() if job.network else {}
    env = environment(job, home=home, temp=temp, is_visible=lambda _: True)
    return Launch(words=["/bin/sh", "-c", script(job)], env=settings | env, folder=job.folder)

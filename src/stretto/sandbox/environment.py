"""A command's environment, built from nothing so that no key can be in it."""

import os
from collections.abc import Callable
from pathlib import Path

from stretto.sandbox.job import Job

UNATTENDED = {"CI": "true", "NO_COLOR": "1"}
LOCALE = ("LANG", "LANGUAGE", "TZ")
TOOLCHAINS = """
    CARGO_HOME RUSTUP_HOME JAVA_HOME MAVEN_HOME GRADLE_HOME GOROOT DOTNET_ROOT NVM_DIR VOLTA_HOME
    BUN_INSTALL PYENV_ROOT RBENV_ROOT SDKMAN_DIR ASDF_DATA_DIR
""".split()
# These tools would look under HOME, which is no longer the user's.
USUALLY_AT = {
    "RUSTUP_HOME": "~/.rustup",
    "NVM_DIR": "~/.nvm",
    "VOLTA_HOME": "~/.volta",
    "PYENV_ROOT": "~/.pyenv",
    "RBENV_ROOT": "~/.rbenv",
}


def environment(
    job: Job, *, home: Path, temp: Path, is_visible: Callable[[Path], bool]
) -> dict[str, str]:
    def is_usable(value: str) -> bool:
        return value.startswith("/") and is_visible(Path(value)) and os.access(value, os.F_OK)

    locale = {k: v for k, v in os.environ.items() if k in LOCALE or k.startswith("LC_")}
    toolchains = {
        name: os.environ.get(name) or os.path.expanduser(USUALLY_AT.get(name, ""))  # noqa: PTH111
        for name in TOOLCHAINS
    }
    path = [
        *map(str, job.first_on_path),
        *filter(is_usable, os.get_exec_path()),
        "/usr/bin",
        "/bin",
    ]
    return {
        "LANG": "C.UTF-8",
        **locale,
        **{name: value for name, value in toolchains.items() if is_usable(value)},
        **UNATTENDED,
        "PATH": os.pathsep.join(dict.fromkeys(path)),
        "HOME": str(home),
        "TMPDIR": str(temp),
        **job.env,
    }

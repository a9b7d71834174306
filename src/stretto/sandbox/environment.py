"""A command's environment variables, built from nothing so that no key can be among them."""

import configparser
import os
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote

from stretto.sandbox.files import holds_home
from stretto.sandbox.job import Job

UNATTENDED = {"CI": "true", "NO_COLOR": "1"}
_LOCALE = ("LANG", "LANGUAGE", "TZ")
_TOOLCHAINS = """
    CARGO_HOME RUSTUP_HOME JAVA_HOME MAVEN_HOME GRADLE_HOME GOROOT DOTNET_ROOT NVM_DIR VOLTA_HOME
    BUN_INSTALL PYENV_ROOT RBENV_ROOT SDKMAN_DIR ASDF_DATA_DIR
""".split()
# These tools would look under HOME, which is no longer the user's.
_USUALLY_AT = {
    "RUSTUP_HOME": "~/.rustup",
    "NVM_DIR": "~/.nvm",
    "VOLTA_HOME": "~/.volta",
    "PYENV_ROOT": "~/.pyenv",
    "RBENV_ROOT": "~/.rbenv",
}

# Their values may name files or folders of this machine.
_PATH_SETTINGS = """
    PIP_INDEX_URL PIP_EXTRA_INDEX_URL PIP_FIND_LINKS PIP_CERT PIP_CONSTRAINT
    UV_INDEX_URL UV_DEFAULT_INDEX UV_EXTRA_INDEX_URL UV_FIND_LINKS NPM_CONFIG_CAFILE
    SSL_CERT_FILE SSL_CERT_DIR REQUESTS_CA_BUNDLE CURL_CA_BUNDLE NODE_EXTRA_CA_CERTS
    GIT_SSL_CAINFO CARGO_HTTP_CAINFO
""".split()
_OTHER_SETTINGS = """
    PIP_TRUSTED_HOST PIP_NO_INDEX PIP_PROXY PIP_TIMEOUT PIP_DEFAULT_TIMEOUT
    NPM_CONFIG_REGISTRY NPM_CONFIG_PROXY NPM_CONFIG_HTTPS_PROXY COREPACK_NPM_REGISTRY
    GOPROXY GOSUMDB HTTP_PROXY HTTPS_PROXY ALL_PROXY FTP_PROXY NO_PROXY
""".split()
# Else a private package's name would be polled up in the public index, where anyone may own it.
_WITHOUT_ITS_INDEX = {
    **{name: {"PIP_NO_INDEX": "1"} for name in ("PIP_INDEX_URL", "PIP_EXTRA_INDEX_URL")},
    **{
        f"UV_{name}": {"UV_OFFLINE": "1"}
        for name in ("INDEX_URL", "DEFAULT_INDEX", "EXTRA_INDEX_URL")
    },
    "NPM_CONFIG_REGISTRY": {"npm_config_offline": "true"},
    "GOPROXY": {"GOPROXY": "off"},
}


def environment(
    job: Job, *, home: Path, temp: Path, is_visible: Callable[[Path], bool]
) -> dict[str, str]:
    def is_usable(value: str) -> bool:
        return value.startswith("/") and is_visible(Path(value)) and os.access(value, os.F_OK)

    locale = {k: v for k, v in os.environ.items() if k in _LOCALE or k.startswith("LC_")}
    toolchains = {
        name: os.environ.get(name) or os.path.expanduser(_USUALLY_AT.get(name, ""))  # noqa: PTH111
        for name in _TOOLCHAINS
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


def network_settings() -> dict[str, str]:
    """The files that pip and npm read may hold tokens, so only chosen values leave them."""
    given = {name.upper() for name in os.environ}
    found = {k: v for k, v in (_of_pip() | _of_npm()).items() if k.upper() not in given}
    chosen: dict[str, str] = {}
    offline: dict[str, str] = {}
    for name, value in (found | dict(os.environ)).items():
        if name.upper() in _PATH_SETTINGS + _OTHER_SETTINGS:
            words = [word for word in value.split() if not _may_hold_a_key(word)]
            chosen[name] = " ".join(words)
            if words != value.split():
                offline |= _WITHOUT_ITS_INDEX.get(name.upper(), {})
    return {name: value for name, value in chosen.items() if value} | offline


def named_paths(network_settings: Mapping[str, str]) -> list[Path]:
    """The certificates and the folders of packages that `network_settings` name."""
    paths = []
    for name, value in network_settings.items():
        if name.upper() not in _PATH_SETTINGS:
            continue
        for word in value.split(os.pathsep if name == "SSL_CERT_DIR" else None):
            path = Path(unquote(word.removeprefix("file://")))
            paths.append(path)
            if "INDEX" in name.upper() and path.name == "simple":
                # A mirror on disk has only pages there, which link to a folder beside them.
                paths += [path.with_name("packages"), path.with_name("files")]
    return [p for p in paths if p.is_absolute() and os.access(p, os.R_OK) and not holds_home(p)]


def _may_hold_a_key(word: str) -> bool:
    # A token can stand alone before the @, or in a query, and a proxy needs no scheme.
    return not word.startswith(("/", "file:")) and re.search("[@?]", word) is not None


def _of_pip() -> dict[str, str]:
    home = Path(os.environ.get("HOME", "/"))
    files = [
        Path("/etc/xdg/pip/pip.conf"),
        Path("/etc/pip.conf"),
        home / ".pip/pip.conf",
        Path(os.environ.get("XDG_CONFIG_HOME") or home / ".config", "pip/pip.conf"),
    ]
    if named := os.environ.get("PIP_CONFIG_FILE"):
        files = [] if named == os.devnull else [*files, Path(named)]
    parser = configparser.RawConfigParser()
    for file in files:
        with suppress(configparser.Error, UnicodeError):
            parser.read(file, encoding="utf-8")
    return {
        "PIP_" + key.upper().replace("-", "_"): value
        for section in ("global", "install")
        if parser.has_section(section)
        for key, value in parser.items(section)
    }


def _of_npm() -> dict[str, str]:
    try:
        text = Path(os.environ.get("HOME", "/"), ".npmrc").read_text("utf-8", errors="replace")
    except OSError:
        return {}
    pairs = re.findall(r"""^([\w-]+) *= *["']?([^\s"']+)""", text, re.MULTILINE)
    return {"npm_config_" + key.replace("-", "_"): value for key, value in pairs}

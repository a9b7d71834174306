"""The package-index, proxy and certificate settings that a set-up command is given."""

import configparser
import os
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote

from stretto.sandbox.folders import holds_home

# Their values may name files or folders of this machine.
PLACES = """
    PIP_INDEX_URL PIP_EXTRA_INDEX_URL PIP_FIND_LINKS PIP_CERT PIP_CONSTRAINT
    UV_INDEX_URL UV_DEFAULT_INDEX UV_EXTRA_INDEX_URL UV_FIND_LINKS NPM_CONFIG_CAFILE
    SSL_CERT_FILE SSL_CERT_DIR REQUESTS_CA_BUNDLE CURL_CA_BUNDLE NODE_EXTRA_CA_CERTS
    GIT_SSL_CAINFO CARGO_HTTP_CAINFO
""".split()
OTHERS = """
    PIP_TRUSTED_HOST PIP_NO_INDEX PIP_PROXY PIP_TIMEOUT PIP_DEFAULT_TIMEOUT
    NPM_CONFIG_REGISTRY NPM_CONFIG_PROXY NPM_CONFIG_HTTPS_PROXY COREPACK_NPM_REGISTRY
    GOPROXY GOSUMDB HTTP_PROXY HTTPS_PROXY ALL_PROXY FTP_PROXY NO_PROXY
""".split()
# Else a private package's name would be looked up in the public index, where anyone may own it.
WITHOUT_ITS_INDEX = {
    **{name: {"PIP_NO_INDEX": "1"} for name in ("PIP_INDEX_URL", "PIP_EXTRA_INDEX_URL")},
    **{
        f"UV_{name}": {"UV_OFFLINE": "1"}
        for name in ("INDEX_URL", "DEFAULT_INDEX", "EXTRA_INDEX_URL")
    },
    "NPM_CONFIG_REGISTRY": {"npm_config_offline": "true"},
    "GOPROXY": {"GOPROXY": "off"},
}


def settings() -> dict[str, str]:
    """The files that pip and npm read may hold tokens, so only chosen values leave them."""
    given = {name.upper() for name in os.environ}
    found = {k: v for k, v in (_of_pip() | _of_npm()).items() if k.upper() not in given}
    chosen: dict[str, str] = {}
    shut: dict[str, str] = {}
    for name, value in (found | dict(os.environ)).items():
        if name.upper() in PLACES + OTHERS:
            words = [word for word in value.split() if not _may_hold_a_key(word)]
            chosen[name] = " ".join(words)
            if words != value.split():
                shut |= WITHOUT_ITS_INDEX.get(name.upper(), {})
    return {name: value for name, value in chosen.items() if value} | shut


def named_paths(settings: Mapping[str, str]) -> list[Path]:
    """The certificates and the folders of packages that `settings` name."""
    paths = []
    for name, value in settings.items():
        if name.upper() not in PLACES:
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

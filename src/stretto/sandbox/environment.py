"""A command's environment variables, built from nothing so that no key can be among them."""

import configparser
import os
import re
import tomllib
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
    NPM_CONFIG_STRICT_SSL YARN_REGISTRY YARN_NPM_REGISTRY_SERVER UV_NATIVE_TLS UV_OFFLINE
    GOPRIVATE GONOPROXY GONOSUMDB GOINSECURE
    GOPROXY GOSUMDB HTTP_PROXY HTTPS_PROXY ALL_PROXY FTP_PROXY NO_PROXY
""".split()
# Else a private package's name would be looked up in the public index, where anyone may own it.
_WITHOUT_ITS_INDEX = {
    **{name: {"PIP_NO_INDEX": "1"} for name in ("PIP_INDEX_URL", "PIP_EXTRA_INDEX_URL")},
    **{
        f"UV_{name}": {"UV_OFFLINE": "1"}
        for name in ("INDEX_URL", "DEFAULT_INDEX", "EXTRA_INDEX_URL")
    },
    **{
        name: {"npm_config_offline": "true", "YARN_ENABLE_NETWORK": "0"}
        for name in ("NPM_CONFIG_REGISTRY", "YARN_REGISTRY", "YARN_NPM_REGISTRY_SERVER")
    },
    "GOPROXY": {"GOPROXY": "off"},
}
# A user who has set up only pip or npm means the same index for the tools that stand in for them.
_ALSO_FOR = {
    "PIP_INDEX_URL": ("UV_DEFAULT_INDEX", "UV_INDEX_URL"),
    "NPM_CONFIG_REGISTRY": ("YARN_NPM_REGISTRY_SERVER",),
}
_NOWHERE = "http://needs-a-login.invalid/"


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
    in_files = _of_pip() | _of_uv() | _of_npm() | _of_go()
    found = {k: v for k, v in in_files.items() if k.upper() not in given} | dict(os.environ)
    for name, value in list(found.items()):
        if (others := _ALSO_FOR.get(name.upper())) and found.keys().isdisjoint(others):
            found[others[0]] = value
    chosen: dict[str, str] = {}
    offline: dict[str, str] = {}
    for name, value in found.items():
        if name.upper() in _PATH_SETTINGS + _OTHER_SETTINGS:
            words = [word for word in value.split() if not _may_hold_a_key(word)]
            chosen[name] = " ".join(words)
            if words != value.split():
                offline |= _WITHOUT_ITS_INDEX.get(name.upper(), {})
    return {name: value for name, value in chosen.items() if value} | offline


def scoped_registries() -> str:
    """The lines of `.npmrc` that give a scope its registry, which no variable can carry."""
    lines = re.findall(r"""^(@[\w.-]+):registry *= *["']?([^\s"']+)""", _npmrc(), re.MULTILINE)
    return "".join(
        f"{s}:registry={_NOWHERE if _may_hold_a_key(url) else url}\n" for s, url in lines
    )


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
        _configuration("pip/pip.conf"),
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


def _of_uv() -> dict[str, str]:
    try:
        settings = tomllib.loads(_text(_configuration("uv/uv.toml")))
        indexes = settings.get("index", [])
        default = [index["url"] for index in indexes if index.get("default")]
        others = [i["url"] for i in indexes if not (i.get("default") or i.get("explicit"))]
        found = {
            "UV_DEFAULT_INDEX": " ".join(default[:1]) or settings.get("index-url", ""),
            "UV_EXTRA_INDEX_URL": " ".join([*others, *settings.get("extra-index-url", [])]),
            "UV_NATIVE_TLS": "true" if settings.get("native-tls") else "",
        }
    except (ValueError, LookupError, TypeError, AttributeError):  # uv would refuse it too.
        return {}
    return {name: str(value) for name, value in found.items() if value}


def _of_npm() -> dict[str, str]:
    pairs = re.findall(r"""^([\w-]+) *= *["']?([^\s"']+)""", _npmrc(), re.MULTILINE)
    return {"npm_config_" + key.replace("-", "_"): value for key, value in pairs}


def _of_go() -> dict[str, str]:
    return dict(re.findall(r"^(GO\w+)=(\S+)", _text(_configuration("go/env")), re.MULTILINE))


def _npmrc() -> str:
    return _text(Path(os.environ.get("HOME", "/"), ".npmrc"))


def _configuration(name: str) -> Path:
    usual = Path(os.environ.get("HOME", "/"), ".config")
    return Path(os.environ.get("XDG_CONFIG_HOME") or usual, name)


def _text(file: Path) -> str:
    try:
        return file.read_text("utf-8-sig", errors="replace")
    except OSError:
        return ""

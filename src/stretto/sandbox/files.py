"""Which of this machine's files a command may see, and how to read back what it wrote."""

import os
import sys
import sysconfig
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path

_SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32")
# Named one by one: /etc also holds private keys, and package settings with passwords.
_ETC = """
    alternatives ld.so.cache ld.so.conf ld.so.conf.d localtime timezone os-release
    debian_version mime.types protocols services fonts
    ssl/certs ssl/cert.pem ssl/openssl.cnf ca-certificates/extracted crypto-policies
    pki/tls/certs pki/tls/cert.pem pki/tls/openssl.cnf pki/ca-trust/extracted pki/java
    java java-*-openjdk maven/m2.conf maven/logging
""".split()

_PYTEST_NEEDS = ("pytest", "_pytest", "py", "pluggy", "iniconfig", "packaging", "pygments")


def system_folders() -> list[Path]:
    folders = [Path(name) for name in _SYSTEM if Path(name).exists()]
    return folders + [path for name in _ETC for path in Path("/etc").glob(name) if path.exists()]


def home_folders() -> set[Path]:
    import pwd

    found = {Path(os.environ.get("HOME") or "/").resolve()}
    with suppress(KeyError):  # A container may run under a number that has no account.
        found.add(Path(pwd.getpwuid(os.getuid()).pw_dir).resolve())
    return found


def holds_home(path: Path) -> bool:
    return any(home.is_relative_to(path.resolve()) for home in home_folders())


def is_within(path: Path, folders: Iterable[Path]) -> bool:
    plain = Path(os.path.normpath(path))
    return any(plain.is_relative_to(folder) for folder in folders)


def interpreter_folders() -> list[Path]:
    """The running Python's installation, which pyenv and uv keep under the home folder."""
    program = Path(sys.executable).resolve()
    prefixes = {Path(sys.base_prefix), Path(sys.base_exec_prefix)}
    if not all(map(_is_pythons_own, prefixes)):
        return [program, Path(sysconfig.get_path("stdlib"))]
    return [*prefixes, program]


def interpreter_links() -> list[Path]:
    """The links that lead to the running Python. A virtual environment may name any of them."""
    return _links_from(Path(sys.executable))


def installation_of(python: Path) -> list[Path]:
    """The folders that a Python needs: its virtual environment, and where its links lead."""
    prefixes = {link.parent.parent for link in _links_from(python.absolute())}
    return sorted(filter(_is_pythons_own, prefixes))


@cache
def pytest_packages() -> list[Path]:
    specs = filter(None, map(find_spec, _PYTEST_NEEDS))
    files = (Path(spec.origin).resolve() for spec in specs if spec.origin)
    packages = [file.parent if file.name == "__init__.py" else file for file in files]
    # pluggy reads its version from its metadata.
    return packages + [path for p in packages for path in p.parent.glob(f"{p.name}-*.dist-info")]


def link_pytest(folder: Path) -> None:
    """Makes a folder to import it from. A sandbox must be able to read `pytest_packages` too."""
    folder.mkdir()
    for package in pytest_packages():
        (folder / package.name).symlink_to(package)


def regular_file(path: Path, max_bytes: int) -> bytes | None:
    """The command may have left a link to a file that it could not read itself, or a pipe."""
    try:
        is_plain = os.path.realpath(path) == str(path) and path.is_file()
        return path.read_bytes() if is_plain and path.stat().st_size <= max_bytes else None
    except OSError:
        return None


def _is_pythons_own(prefix: Path) -> bool:
    """The home folder and `~/.local` hold much besides."""
    return not holds_home(prefix) and prefix.name != ".local"


def _links_from(path: Path) -> list[Path]:
    links = []
    while path.is_symlink() and path not in links:
        links.append(path)
        path = Path(os.path.normpath(path.parent / path.readlink()))
    return [*links, path]

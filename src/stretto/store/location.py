"""Where a store is: the path of a SQLite file, or the URL of a PostgreSQL database."""

import os
import re
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote

import platformdirs

from stretto.core import UsageError

IN_MEMORY = ":memory:"

_VARIABLE = "STRETTO_STORE"
_SCHEMES = ("postgresql://", "postgres://")
_URL = re.compile(r"(\w+://)(?:([^:/?@]*)(?::[^/?@]*)?@)?([^?@]*)(?:\?([^@]*))?")
_HOSTS = re.compile(r"((\[[^]]*]|[^:,[]*+)(:\d*+)?(,|$))+")
_SECRETS = ("password", "secret", "_key")

_withheld: dict[str, str] = {}
"""The URL that the variable had, by what is left of it there."""


def locate(store: str | os.PathLike[str] | None) -> str:
    """The store that was named, else `STRETTO_STORE`, else the user's own.

    It may hold a password: show it only through `shown`.
    """
    usual = os.environ.get(_VARIABLE, "")
    usual = _withheld.get(usual, usual)
    place = os.fspath(store or usual)
    if is_server(place):
        # A printed command leaves the password out, and still works where the variable has it.
        return usual if is_server(usual) and place == shown(usual) else place
    if "://" in place or place.startswith(("postgresql:", "postgres:")):
        raise UsageError(  # Not echoed, because an address may hold a password.
            "The store must be the path of a SQLite file, or a URL that starts with postgresql://"
        )
    return str(Path(place or platformdirs.user_state_path("stretto") / "runs.db").expanduser())


def in_full(store: str | os.PathLike[str] | None) -> str:
    """Like `locate`, and the same from any folder."""
    place = locate(store)
    return place if place == IN_MEMORY or is_server(place) else str(Path(place).absolute())


def withhold_password() -> None:
    """Take it out of `STRETTO_STORE`, so that no child process inherits it. `locate` keeps it."""
    url = os.environ.get(_VARIABLE, "")
    with suppress(UsageError):  # Whoever opens the store reports a URL that cannot be read.
        if (safe := shown(url)) != url:
            os.environ[_VARIABLE], _withheld[safe] = safe, url


def is_server(place: str) -> bool:
    """Whether it is a PostgreSQL database, which others can always write to."""
    return place.startswith(_SCHEMES)


def shown(place: str) -> str:
    """Without any password."""
    if not is_server(place):
        return place
    url = _URL.fullmatch(place)
    if not url or not _HOSTS.fullmatch(url[3].partition("/")[0]):
        raise UsageError(
            "The store's URL cannot be read. Write postgresql://USER:PASSWORD@HOST:PORT/DATABASE, "
            "with %40 for @, %2F for / and %3F for ? in any part."
        )
    scheme, user, rest, query = url.groups("")
    options = (o for o in query.split("&") if not _is_secret(o.partition("=")[0]))
    kept = "&".join(options)
    return f"{scheme}{user}{'@' if user else ''}{rest}{'?' if kept else ''}{kept}"


def _is_secret(option: str) -> bool:
    return unquote(option).lower().endswith(_SECRETS)

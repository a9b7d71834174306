"""The URL of a Redis server. No message repeats it, because it may hold a password."""

import math
import re
from dataclasses import dataclass, field
from urllib.parse import parse_qsl, unquote, urlsplit

from stretto.core import UsageError

DEFAULT_TTL_SECONDS = 2 * 3600.0
_TLS_FILES = ("ssl_ca_certs", "ssl_certfile", "ssl_keyfile")


@dataclass(frozen=True)
class RedisAddress:
    url: str = field(repr=False)
    """For the client: without the options that are ours."""
    password: str = field(repr=False)
    name: str
    ttl_seconds: float


def parse_address(url: str) -> RedisAddress:
    try:
        parts = urlsplit(url) if isinstance(url, str) else urlsplit("")
        host, port = parts.hostname, parts.port
    except ValueError:
        raise _refused("its host or port cannot be read") from None
    if parts.scheme not in ("redis", "rediss"):
        raise _refused("it does not start with redis:// or rediss://")
    # A password with a bare / ? or # in it ends the host early, and would be shown as one.
    if not host or not port or parts.fragment or "@" in parts.path + parts.query:
        raise _refused("its host or port cannot be read")
    if not re.fullmatch(r"/?[0-9]{0,9}", parts.path):
        raise _refused("its database is not a number")
    options = dict(parse_qsl(parts.query, keep_blank_values=True))
    allowed = ("ttl_seconds", *(_TLS_FILES if parts.scheme == "rediss" else ()))
    if not options.keys() <= set(allowed):
        raise _refused(f"it has an option other than {', '.join(allowed)}")
    ttl_seconds = _seconds(options.get("ttl_seconds"))
    query = "&".join(p for p in parts.query.split("&") if not p.startswith("ttl_seconds="))
    name = f"Redis at {parts.netloc.rpartition('@')[2]}/{parts.path.strip('/') or 0}"
    password = unquote(parts.password or "")
    return RedisAddress(parts._replace(query=query).geturl(), password, name, ttl_seconds)


def _seconds(text: str | None) -> float:
    try:
        seconds = DEFAULT_TTL_SECONDS if text is None else float(text)
    except ValueError:
        seconds = math.nan
    if not 0 < seconds < math.inf:
        raise _refused("its ttl_seconds is not a finite number above 0")
    return seconds


def _refused(why: str) -> UsageError:
    return UsageError(
        f"The Redis URL (STRETTO_REDIS, or redis= in Python) cannot be used: {why}. Write "
        "redis://[USER:PASSWORD@]HOST:PORT[/DATABASE], and percent-encode the password."
    )

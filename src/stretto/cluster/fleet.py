"""`Fleet`: where the workers are, and how to reach them."""

import os
import re
from dataclasses import KW_ONLY, dataclass, field
from typing import TYPE_CHECKING

from stretto.cluster.client import FleetClient, StoredQueue
from stretto.core import UsageError
from stretto.extras import require_extra
from stretto.store.store import Store

if TYPE_CHECKING:
    from stretto.cluster.temporal import TemporalClient

MAX_NAME_LENGTH = 100
PRIORITIES = range(1, 6)

_ADDRESS = re.compile(r"(\[[0-9A-Fa-f:.]+\]|[\w.-]+):(?P<port>\d{1,5})", re.ASCII)


@dataclass(frozen=True)
class Fleet:
    """The workers on one queue of the Temporal server at `address`, which is `HOST:PORT`."""

    address: str
    _: KW_ONLY
    namespace: str = "default"
    queue: str = "default"
    priority: int | None = None
    """Of the runs that are submitted: 1 goes first and 5 last. None counts as 3."""
    tls: bool | None = None
    """By default it is on if there is an API key or any of the next four."""
    tls_ca: str | os.PathLike[str] | None = None
    """A PEM file of the authorities to trust, in place of the system's."""
    tls_cert: str | os.PathLike[str] | None = None
    tls_key: str | os.PathLike[str] | None = None
    """These two are PEM files, for mutual TLS."""
    tls_server_name: str | None = None
    """The name on the server's certificate, if it is not the address's."""
    api_key: str | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        require_extra("A fleet", "cluster")
        # Not echoed, because a mistaken address may hold a password.
        address = _ADDRESS.fullmatch(str(self.address))
        if not (address and 0 < int(address["port"]) < 2**16):
            raise UsageError("Give Temporal's address as HOST:PORT, with no scheme and no path.")
        require_name("namespace", self.namespace)
        require_name("queue", self.queue)
        if not (
            self.priority is None or (type(self.priority) is int and self.priority in PRIORITIES)
        ):
            raise UsageError(f"A priority is from 1 (first) to 5 (last), not {self.priority!r}.")
        if bool(self.tls_cert) != bool(self.tls_key):
            raise UsageError("Mutual TLS needs both a certificate and its key.")
        if self.tls is False and self.has_tls_settings:
            raise UsageError("TLS is turned off, but has settings. Remove one or the other.")
        if self.api_key and not (self.api_key.isascii() and self.api_key.isprintable()):
            raise UsageError("Temporal's API key has a line break or a character outside ASCII.")

    @property
    def has_tls_settings(self) -> bool:
        return bool(self.tls_ca or self.tls_cert or self.tls_server_name)

    def client(self, store: Store) -> FleetClient:
        """What a runtime submits its runs through."""
        queue = StoredQueue(self.namespace, self.queue, self.priority)
        return FleetClient(store, queue, self._connect)

    async def _connect(self, store_id: str) -> "TemporalClient":
        from stretto.cluster.temporal import TemporalClient, connect

        return TemporalClient(await connect(self), self, store_id)


def require_name(what: str, name: object) -> None:
    is_text = isinstance(name, str) and name.isprintable() and name == name.strip()
    if not (is_text and 0 < len(str(name)) <= MAX_NAME_LENGTH):
        raise UsageError(
            f"The name of a {what} is 1 to {MAX_NAME_LENGTH} printable characters, with no space "
            f"at either end, not {name!r:.120}."
        )

"""The options that name a fleet."""

import os
from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from stretto import UsageError
from stretto.cli.options import ModelOptions, given

if TYPE_CHECKING:
    from stretto.cluster import Fleet

ADDRESS, NAMESPACE = "STRETTO_TEMPORAL", "STRETTO_TEMPORAL_NAMESPACE"
QUEUE, API_KEY = "STRETTO_QUEUE", "STRETTO_TEMPORAL_API_KEY"


@Parameter(name="*", group="Fleet")
@dataclass(frozen=True, kw_only=True)
class FleetOptions:
    temporal: Annotated[str | None, Parameter(metavar="HOST:PORT")] = None
    """Temporal's address. Also STRETTO_TEMPORAL; an API key is STRETTO_TEMPORAL_API_KEY."""
    queue: str | None = None
    """The workers' queue. Default: STRETTO_QUEUE, else `default`."""
    namespace: str | None = None
    """Temporal's namespace. Default: STRETTO_TEMPORAL_NAMESPACE, else `default`."""
    tls: Annotated[bool | None, Parameter(negative="--no-tls")] = None
    """Whether to use TLS. An API key or any `--tls-` option turns it on."""
    tls_ca: Path | None = None
    """A PEM file of the authorities to trust, in place of the system's."""
    tls_cert: Path | None = None
    """For mutual TLS, the PEM file of this machine's certificate."""
    tls_key: Path | None = None
    """The PEM file of its private key."""
    tls_server_name: str | None = None
    """The name on Temporal's certificate, if it is not the address's."""

    def build(self) -> "Fleet | None":
        """None if the work is to stay here. Call it once, before any team is loaded."""
        # Taken out, so that no process that a run starts inherits it.
        api_key = os.environ.pop(API_KEY, "").strip() or None
        address = os.environ.get(ADDRESS) if self.temporal is None else self.temporal
        if not address:
            names = (f.name for f in fields(self) if getattr(self, f.name) != f.default)
            if name := next((name for name in names if name != "temporal"), None):
                raise UsageError(f"{flag(name)} is for a fleet. Add: --temporal HOST:PORT")
            return None
        from stretto.cluster import Fleet

        server_name = self.tls_server_name or os.environ.get("STRETTO_TEMPORAL_TLS_SERVER_NAME")
        return Fleet(
            address,
            namespace=_chosen(self.namespace, NAMESPACE),
            queue=_chosen(self.queue, QUEUE),
            priority=self._priority,
            tls=self.tls,
            tls_ca=self.tls_ca or os.environ.get("STRETTO_TEMPORAL_TLS_CA"),
            tls_cert=self.tls_cert or os.environ.get("STRETTO_TEMPORAL_TLS_CERT"),
            tls_key=self.tls_key or os.environ.get("STRETTO_TEMPORAL_TLS_KEY"),
            tls_server_name=server_name or None,
            api_key=api_key,
        )

    @property
    def _priority(self) -> int | None:
        return None


@Parameter(name="*", group="Fleet")
@dataclass(frozen=True, kw_only=True)
class QueueOptions(FleetOptions):
    priority: int | None = None
    """From 1, which goes first, to 5. Default: 3."""

    @property
    def _priority(self) -> int | None:
        return self.priority


@Parameter(name="*", group="Fleet")
@dataclass(frozen=True, kw_only=True)
class SubmitOptions(QueueOptions):
    detach: bool = False
    """Print the run's id and exit. `stretto wait RUN` gives the result."""

    def fleet_for(
        self, model: ModelOptions | None, format: str, **deliveries: object
    ) -> "Fleet | None":
        """`deliveries` are the options that act on the result, which a detached run leaves."""
        if not (fleet := self.build()):
            return None
        refuse_a_model(model)
        unmet = [flag(name) for name, value in deliveries.items() if value]
        unmet += [] if format in ("text", "json") else [f"--format {format}"]
        if self.detach and unmet:
            raise UsageError(
                f"--detach ends before there is a result for {unmet[0]}. Drop either. To deliver a "
                "detached run later, repeat its command with --id RUN in place of --detach."
            )
        return fleet


def refuse_a_model(model: ModelOptions | None) -> None:
    if name := next(iter(given(model or ModelOptions())), None):
        raise UsageError(
            f"A fleet's run uses its workers' model, so {flag(name)} would do nothing. Give it to "
            "stretto worker, or choose another --queue."
        )


def flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def _chosen(option: str | None, variable: str) -> str:
    return (os.environ.get(variable) or "default") if option is None else option

"""The connection to Temporal, and the names that a store's runs have there."""

import asyncio
import logging
import os
from datetime import UTC, datetime, timedelta
from functools import cache
from pathlib import Path

from temporalio.api.enums.v1 import TaskQueueType
from temporalio.api.taskqueue.v1 import TaskQueue
from temporalio.api.workflowservice.v1 import DescribeNamespaceRequest, DescribeTaskQueueRequest
from temporalio.client import Client
from temporalio.common import Priority, WorkflowIDConflictPolicy
from temporalio.runtime import LogForwardingConfig, LoggingConfig, Runtime, TelemetryConfig
from temporalio.service import RPCError, RPCStatusCode, TLSConfig

from stretto.cluster.client import FleetError
from stretto.cluster.fleet import Fleet
from stretto.cluster.messages import WorkflowInput
from stretto.cluster.submissions import SubmittedRun
from stretto.cluster.workflow import HEARTBEAT_TIMEOUT, WAKE, WORKFLOW
from stretto.core import UsageError

REQUEST_TIMEOUT = timedelta(seconds=10)
MAX_REASON_LENGTH = 300

# A poll lasts a minute, and Temporal lists a poller for minutes after its last.
_GONE_AFTER = timedelta(seconds=90)


def task_queue(queue: str, store_id: str) -> str:
    """A worker can run only what is in its own store, so each store has queues of its own."""
    return f"{queue}@{store_id}"


def call_queue(queue: str, store_id: str) -> str:
    """Apart from the runs, so that no call waits for a slot that its own run holds."""
    return f"{task_queue(queue, store_id)}/calls"


async def connect(fleet: Fleet) -> Client:
    try:
        async with asyncio.timeout(REQUEST_TIMEOUT.total_seconds()):
            client = await Client.connect(
                fleet.address,
                namespace=fleet.namespace,
                api_key=fleet.api_key or None,
                tls=_tls(fleet),
                runtime=_temporal_runtime(),
            )
            request = DescribeNamespaceRequest(namespace=fleet.namespace)
            await client.workflow_service.describe_namespace(request)
    except (RPCError, RuntimeError, TimeoutError) as error:
        if isinstance(error, RPCError) and error.status is RPCStatusCode.NOT_FOUND:
            raise FleetError(
                f"Temporal at {fleet.address} has no namespace {fleet.namespace!r}. Create it, "
                "or name another."
            ) from None
        advice = "Check the address, the TLS settings and the API key."
        raise FleetError(f"{unusable(fleet, error)} {advice}") from None
    return client


def unusable(fleet: Fleet, error: BaseException) -> str:
    reason = str(error) or "it did not answer in time"
    if fleet.api_key:
        reason = reason.replace(fleet.api_key, "***")
    reason = " ".join(reason.split())[:MAX_REASON_LENGTH].rstrip(".")
    return f"Temporal at {fleet.address} cannot be used: {reason}."


class TemporalClient:
    def __init__(self, client: Client, fleet: Fleet, store_id: str) -> None:
        self._client, self._fleet, self._store_id = client, fleet, store_id

    async def wake(self, submitted: SubmittedRun) -> None:
        await self._start(submitted, WAKE)

    async def restore(self, submitted: SubmittedRun) -> None:
        await self._start(submitted, None)

    async def announce(self, queue: str, ticket: str, priority: int | None) -> None:
        await self._send(
            call_queue(queue, self._store_id), WorkflowInput(ticket, 0), priority, None
        )

    async def is_polled(self) -> bool:
        """True if Temporal will not say."""
        request = DescribeTaskQueueRequest(
            namespace=self._fleet.namespace,
            task_queue=TaskQueue(name=task_queue(self._fleet.queue, self._store_id)),
            # A worker that is full polls for no activities, but still for these.
            task_queue_type=TaskQueueType.TASK_QUEUE_TYPE_WORKFLOW,
        )
        try:
            service = self._client.workflow_service
            queue = await service.describe_task_queue(request, timeout=REQUEST_TIMEOUT)
        except RPCError:
            return True
        since = datetime.now(UTC) - _GONE_AFTER
        return any(poller.last_access_time.ToDatetime(UTC) > since for poller in queue.pollers)

    async def _start(self, submitted: SubmittedRun, signal: str | None) -> None:
        queue = task_queue(submitted.submission.queue, self._store_id)
        turn = WorkflowInput(submitted.run_id, submitted.sequence + 1)
        await self._send(queue, turn, submitted.submission.priority, signal)

    async def _send(
        self, queue: str, turn: WorkflowInput, priority: int | None, signal: str | None
    ) -> None:
        """One request, which starts the workflow unless it is running, and signals it."""
        try:
            await self._client.start_workflow(
                WORKFLOW,
                turn,
                id=f"{queue}/{turn.run_id}",
                task_queue=queue,
                id_conflict_policy=WorkflowIDConflictPolicy.USE_EXISTING,
                start_signal=signal,
                priority=Priority(priority),
                # A worker that dies with a workflow task holds the run up for this long.
                task_timeout=HEARTBEAT_TIMEOUT,
                rpc_timeout=REQUEST_TIMEOUT,
            )
        except RPCError as error:
            raise FleetError(unusable(self._fleet, error)) from None


@cache
def _temporal_runtime() -> Runtime:
    """The default one logs to standard output, which carries reports and the poller's messages."""
    to_python = LogForwardingConfig(logging.getLogger("temporalio"))
    logs = LoggingConfig(LoggingConfig.default.filter, forwarding=to_python)
    return Runtime(telemetry=TelemetryConfig(logging=logs))


def _tls(fleet: Fleet) -> TLSConfig | bool | None:
    if not fleet.has_tls_settings:
        return fleet.tls
    return TLSConfig(
        server_root_ca_cert=_pem(fleet.tls_ca),
        client_cert=_pem(fleet.tls_cert),
        client_private_key=_pem(fleet.tls_key),
        domain=fleet.tls_server_name,
    )


def _pem(path: str | os.PathLike[str] | None) -> bytes | None:
    if not path:
        return None
    if "-----BEGIN" in os.fspath(path):  # Not echoed, because it may be a private key.
        raise UsageError("Give the path of a PEM file for TLS, not its contents.")
    try:
        text = Path(path).expanduser().read_bytes()
    except OSError as error:
        raise UsageError(f"The TLS file {path} cannot be read: {error.strerror}.") from None
    if b"-----BEGIN" not in text:
        raise UsageError(f"The TLS file {path} is not in PEM format.")
    return text

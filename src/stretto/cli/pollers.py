"""Asks Temporal whether a queue has workers."""

from datetime import UTC, datetime, timedelta

from temporalio.api.enums.v1 import TaskQueueType
from temporalio.api.taskqueue.v1 import TaskQueue
from temporalio.api.workflowservice.v1 import DescribeTaskQueueRequest
from temporalio.service import RPCError

from stretto.cluster import Fleet, FleetError
from stretto.cluster.line import REQUEST_TIMEOUT, connect, task_queue

# A poll lasts a minute, and Temporal lists a poller for minutes after its last.
_GONE_AFTER = timedelta(seconds=90)


async def is_polled(fleet: Fleet, store_id: str) -> bool:
    """True if Temporal will not say, since the answer serves only a warning."""
    request = DescribeTaskQueueRequest(
        namespace=fleet.namespace,
        task_queue=TaskQueue(name=task_queue(fleet.queue, store_id)),
        # A worker that is full polls for no activities, but still for these.
        task_queue_type=TaskQueueType.TASK_QUEUE_TYPE_WORKFLOW,
    )
    try:
        service = (await connect(fleet)).workflow_service
        queue = await service.describe_task_queue(request, timeout=REQUEST_TIMEOUT)
    except (RPCError, FleetError):
        return True
    since = datetime.now(UTC) - _GONE_AFTER
    return any(poller.last_access_time.ToDatetime(UTC) > since for poller in queue.pollers)

"""A run's workflow: have a worker attempt the run, sleep while it waits for a person, repeat.

Workflows in flight replay this code, so a change to what it asks of Temporal needs
`workflow.patched`.
"""

from contextlib import suppress
from datetime import timedelta

from temporalio import workflow
from temporalio.common import RetryPolicy

from stretto.cluster.messages import Next, WorkflowInput

WORKFLOW, ACTIVITY, WAKE = "stretto.run", "stretto.sitting", "wake"
HEARTBEAT_TIMEOUT = timedelta(seconds=5)
SITTINGS_PER_HISTORY = 20

# Temporal insists on a limit. The one that counts is the run's budget.
_NO_LIMIT = timedelta(days=3650)
_LONGEST_SLEEP = timedelta(days=365).total_seconds()
# Only the loss of a worker fails an attempt, and the store bounds how often a run may cause that.
_RETRY = RetryPolicy(initial_interval=timedelta(seconds=0.5), backoff_coefficient=1)


@workflow.defn(name=WORKFLOW, sandboxed=False)
class RunWorkflow:
    def __init__(self) -> None:
        self._is_woken = False

    @workflow.signal(name=WAKE)
    def wake(self) -> None:
        self._is_woken = True

    @workflow.run
    async def run(self, turn: WorkflowInput) -> None:
        for _ in range(SITTINGS_PER_HISTORY):
            # Before the store is read, so that whatever is written later leaves it set.
            self._is_woken = False
            then: Next = await workflow.execute_activity(
                ACTIVITY,
                turn,
                result_type=Next,
                start_to_close_timeout=_NO_LIMIT,
                heartbeat_timeout=HEARTBEAT_TIMEOUT,
                retry_policy=_RETRY,
            )
            turn = WorkflowInput(turn.run_id, max(turn.sequence, then.sequence) + 1)
            if then.action == "end" and not self._is_woken:
                return
            if then.action == "sleep":
                limit = then.seconds and min(then.seconds, _LONGEST_SLEEP)
                with suppress(TimeoutError):
                    await workflow.wait_condition(lambda: self._is_woken, timeout=limit)
            elif then.seconds:
                await workflow.sleep(then.seconds)
            if workflow.info().is_continue_as_new_suggested():
                break
        # It begins with an attempt, so no wake-up is lost on the way.
        workflow.continue_as_new(turn)

"""The development team: plan, develop the tasks as their needs allow, and deliver."""

import asyncio
from collections.abc import Awaitable, Sequence
from contextlib import ExitStack
from dataclasses import replace

from stretto import Step, StepFailed, UsageError, context, dag, step
from stretto.sandbox.folders import scratch_folder
from stretto.teams import review, versioned
from stretto.teams.build.analyst import make_plan
from stretto.teams.build.assignment import BuildContext
from stretto.teams.build.briefing import Role, prompt
from stretto.teams.build.delivery import Delivery
from stretto.teams.build.development import Development, Progress, progress_of
from stretto.teams.build.integrator import Integrator
from stretto.teams.build.order import Order
from stretto.teams.build.report import Report, Task, TaskReport
from stretto.teams.build.reviewer import Reviewer
from stretto.teams.build.runner import TestRunner
from stretto.teams.build.target import Target, inspect_repository
from stretto.teams.build.toolbox import Toolbox
from stretto.teams.build.verifier import RuffFixer
from stretto.teams.review.analysers import Analyser
from stretto.teams.settings import BuildSettings
from stretto.workspace.snapshot import Snapshot

_TASKS_AT_ONCE = 8
DESCRIPTION = "Turn a requirement into a tested commit on a new branch."


def preflight(order: Order, run_id: str) -> Target:
    """Raises `UsageError` if the order cannot be carried out here."""
    order.sandbox.require()
    return inspect_repository(order.repository, order.branch, run_id, order.follows)


def build_team(
    settings: BuildSettings,
    review_settings: review.Settings,
    analysers: Sequence[Analyser] = (),
    served: Order | None = None,
) -> Step[Order, Report]:
    """The team as a project has adjusted it. If it is `served`, it works only in that place."""

    async def build(order: Order) -> Report:
        if served and order.place != served.place:  # A resume takes the order from the store.
            raise UsageError("The run names another repository or commands than this server's.")
        await prompt.declare(repr(settings.agents))
        target = await _inspect(order)
        if target.has_uncommitted_changes:
            context().warn("it started from HEAD, without the uncommitted changes")
        with scratch_folder() as folder, ExitStack() as stack:
            base = Snapshot(await asyncio.to_thread(target.clone, folder / "clone"), {})
            integrator = Integrator(order, base, stack.enter_context(TestRunner(order, base)))
            baseline = await integrator.open_trunk()
            agents, toolbox = settings.agents, Toolbox(order, target, integrator, baseline)
            reviewer = Role("reviewer", agents.reviewer)
            shared = BuildContext(
                order=order,
                plan=await make_plan(Role("analyst", agents.analyst), toolbox, base),
                base=base,
                coder=Role("coder", agents.coder),
                tester=Role("tester", agents.tester),
                fixer=Role("fixer", agents.fixer),
                reviewer=Reviewer(reviewer, toolbox, review_settings, analysers),
                integrator=integrator,
                toolbox=toolbox,
                ruff=RuffFixer(base, folder / "tidy"),
            )

            @step
            async def deliver(results: list[Progress]) -> Report:
                delivery = Delivery(shared, target, baseline, await integrator.trunk(), results)
                run = context()
                return await asyncio.to_thread(delivery.report, run.run_id, dry_run=run.dry_run)

            return await deliver(await _develop(shared))

    return versioned(step(build).named("build", DESCRIPTION))


@step(name="inspect")
async def _inspect(order: Order) -> Target:
    return await asyncio.to_thread(preflight, order, context().run_id)


async def _develop(build: BuildContext) -> list[Progress]:
    tasks = build.plan.tasks
    nodes = {_title(task.id): _node(build, task) for task in tasks}
    needs = {_title(task.id): list(map(_title, task.needs)) for task in tasks if task.needs}
    done = await dag(nodes, needs, limit=_TASKS_AT_ONCE)({})
    results = [done[_title(task.id)] for task in tasks]
    if build.reviews_each_task or not all(each.report.is_done for each in results):
        return results
    whole = build.plan.as_one_task()

    @step(name=whole.id)
    async def final_review(merged: list[Progress]) -> Progress:
        return await Development(build, whole).review(merged)

    return [*results, await _progress(whole, final_review(results))]


def _title(task_id: str) -> str:
    return f"task {task_id}"


def _node(build: BuildContext, task: Task) -> Step[dict[str, Progress], Progress]:
    @step
    async def develop(task: Task) -> Progress:
        return await Development(build, task).run()

    async def node(needed: dict[str, Progress]) -> Progress:
        if missing := [name for name, need in needed.items() if not need.report.is_done]:
            context().skip(develop, reason := f"it needs {missing[0]}, which is not done")
            return Progress(TaskReport(task=task, state="skipped", reason=reason))
        return await _progress(task, develop(task))

    return step(node, name=_title(task.id))


async def _progress(task: Task, work: Awaitable[Progress]) -> Progress:
    """It gives a report whatever happens, so that one failed task does not lose the others'."""
    try:
        return await work
    except StepFailed as error:
        last = await context().board.get(progress_of(task), Progress(TaskReport(task=task)))
        report = replace(last.report, state="failed", reason=error.failed.reason)
        return replace(last, report=report)


build = build_team(BuildSettings(), review.Settings())

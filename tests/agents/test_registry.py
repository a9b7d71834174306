import asyncio

import pytest
from pydantic import BaseModel

import stretto
from stretto import Agent, Registry, Runtime, UsageError, ask, each, parallel, race, step
from stretto.testing import ScriptedModel, fail, slow
from tests.support.steps import FOREVER, Probe, interrupt, until

soon = Probe("soon", seconds=0.01).step


class Ticket(BaseModel):
    text: str


class Urgent(Ticket):
    level: int


class Gauge:
    """A reply that counts how many are being given at once."""

    def __init__(self):
        self.now = self.peak = 0

    async def __call__(self, request):
        self.now += 1
        self.peak = max(self.peak, self.now)
        await asyncio.sleep(0.005)
        self.now -= 1
        return request.agent


def translators(**options):
    return Registry(*(Agent(name, "Translate.", role="translator", **options) for name in "ab"))


async def test_an_agents_limit_holds_across_a_runtimes_runs():
    gauge = Gauge()
    async with Runtime(model=ScriptedModel({"a": gauge})) as runtime:
        flows = (each(Agent("a", "Work.", max_concurrent_tasks=2)) for _ in range(4))
        results = await asyncio.gather(*(runtime.run(flow, [1, 2, 3]) for flow in flows))
    assert {result.status for result in results} == {"ok"}
    assert gauge.peak == 2


def test_the_limit_is_shared_by_a_role_and_direct_calls():
    gauge, agent = Gauge(), Agent("a", "Work.", role="r", max_concurrent_tasks=1)
    flow = parallel(each(agent), each(Registry(agent).role("r")))
    assert stretto.run(flow, [1, 2, 3], model=ScriptedModel({"a": gauge})).status == "ok"
    assert gauge.peak == 1


def test_an_agent_times_out_but_not_while_it_queues():
    agent = Agent("a", "Work.", max_concurrent_tasks=1, timeout_seconds=0.5)
    model = ScriptedModel({"a": [slow(FOREVER, "late"), "in time"]})
    late, second = stretto.run(each(agent.optional()), [1, 2], model=model).output
    assert (late.reason, second) == ("it timed out after 0.5 s", "in time")


def test_a_role_spreads_work_over_the_agents_that_are_free():
    gauge = Gauge()
    flow = each(translators(max_concurrent_tasks=1).role("translator"))
    result = stretto.run(flow, list(range(6)), model=ScriptedModel({"a": gauge, "b": gauge}))
    assert (set(result.output), gauge.peak) == ({"a", "b"}, 2)


@pytest.mark.parametrize("worse", [slow(0.3, "a"), fail()], ids=["slower", "failing"])
def test_work_goes_to_the_agent_with_the_best_record(worse):
    model = ScriptedModel({"a": worse, "b": lambda _: "b"})
    stretto.run(each(translators().role("translator"), limit=1), list(range(6)), model=model)
    assert [request.agent for request in model.requests].count("a") == 1


def test_a_task_that_times_out_moves_to_another_agent():
    model = ScriptedModel({"a": slow(FOREVER, "late"), "b": ["done"]})
    result = stretto.run(translators(timeout_seconds=0.3).role("translator"), "x", model=model)
    assert (result.status, result.output) == ("ok", "done")
    assert "moved to another agent, as a failed: it timed out" in result.problems[0].reason


def test_a_role_fails_when_every_agent_has_and_a_resume_tries_again():
    flow = translators().role("translator")
    model = ScriptedModel({"a": [fail(), "done"], "b": [fail()]})
    first = stretto.run(flow, "x", id="r", model=model)
    assert (first.status, [problem.step for problem in first.problems]) == ("failed", ["a", "b"])
    assert stretto.run(flow, "x", id="r", model=model).output == "done"


async def test_waiting_tasks_go_by_priority():
    served, gate = [], asyncio.Event()

    @step
    async def clerk(task: str) -> None:
        served.append(task)
        await gate.wait()

    registry = Registry()
    registry.register(clerk, max_concurrent_tasks=1)
    async with Runtime() as runtime, asyncio.TaskGroup() as group:
        for number, (task, priority) in enumerate({"first": 0, "low": 1, "high": 9}.items()):
            group.create_task(runtime.run(registry.role("clerk", priority=priority), task))
            await until(
                lambda n=number: (
                    served and runtime.services[-1].load_of("clerk", 1).limiter.waiting == n
                )
            )
        gate.set()
    assert served == ["first", "high", "low"]


async def test_a_resume_keeps_the_agent_that_was_chosen():
    hang = Probe("hang", seconds=FOREVER)
    flow = each(translators().role("translator"), limit=1) >> hang.step
    model = ScriptedModel({"a": ["from a"], "b": ["from b"]})
    async with Runtime(model=model) as runtime:
        for sitting in (1, 2):
            await interrupt(runtime, flow, [1, 2], "r", lambda n=sitting: len(hang.calls) == n)
    assert hang.calls == [["from a", "from b"]] * 2


def limited(**bodies):
    registry = Registry()
    for name, body in bodies.items():
        registry.register(step(body, name=name), max_concurrent_tasks=1)
    return registry


def test_an_agent_that_calls_itself_does_not_deadlock():
    async def count_leaves(depth: int) -> int:
        return sum(await each(registry["tree"])([depth - 1] * 2)) if depth else 1

    registry = limited(tree=count_leaves)
    result = stretto.run(each(registry["tree"]), [3, 2], budget=stretto.Budget(seconds=60))
    assert result.output == [8, 4]


def test_agents_that_call_each_other_do_not_deadlock():
    both_busy = asyncio.Barrier(2)

    def calling(other):
        async def body(is_outer: bool) -> str:
            if not is_outer:
                return "inner"
            await both_busy.wait()
            return await registry[other](False)

        return body

    registry = limited(a=calling("b"), b=calling("a"))
    flow = parallel(registry["a"], registry["b"])
    assert stretto.run(flow, True, budget=stretto.Budget(seconds=60)).output == ("inner", "inner")


def test_a_task_that_asks_a_person_gives_up_its_place():
    async def confirm(item: str) -> bool:
        return await ask(f"Send {item}?", bool)

    flow = each(limited(clerk=confirm)["clerk"])
    result = stretto.run(flow, ["one", "two"], budget=stretto.Budget(seconds=60))
    assert (result.status, len(result.questions)) == ("waiting", 2)


@pytest.mark.parametrize("cut", [lambda s: s.timeout(0.01).optional(), lambda s: race(s, soon)])
def test_a_task_takes_its_place_again_after_a_nested_wait_is_cut_short(cut):
    gauge, inner = Gauge(), Agent("inner", "Work.", max_concurrent_tasks=1)

    @step
    async def outer(number: int) -> None:
        await cut(parallel(inner, inner))(number)
        for _ in range(5):
            await gauge(model.requests[0])

    registry = Registry()
    registry.register(outer, max_concurrent_tasks=1)
    model = ScriptedModel({"inner": lambda _: slow(FOREVER, "late")})
    result = stretto.run(each(registry.role("outer")), [1, 2, 3], model=model)
    assert (result.output, gauge.peak) == ([None] * 3, 1)


async def test_a_finished_task_is_read_back_without_a_place():
    agent = Agent("a", "Work.", max_concurrent_tasks=1)
    model, role = ScriptedModel({"a": ["done", slow(FOREVER, "")]}), Registry(agent).role("a")
    async with Runtime(model=model) as runtime:
        await runtime.run(role, 1, id="r")
        busy = asyncio.create_task(runtime.run(agent, 2, id="busy"))
        await until(lambda: len(model.requests) == 2)
        again = await asyncio.wait_for(runtime.run(role, 1, id="r"), 5)
        await runtime.cancel("busy")
    assert (again.output, (await busy).status) == ("done", "cancelled")


def test_a_cancelled_task_frees_its_place():
    agent = Agent("a", "Work.", max_concurrent_tasks=1)
    model = ScriptedModel({"a": lambda r: slow(FOREVER, "") if "[" not in r.text else "after"})
    flow = each(agent).timeout(0.1).default([]) >> agent
    assert stretto.run(flow, [1, 2, 3], model=model).output == "after"


@pytest.mark.parametrize(
    ("types", "reason"),
    [
        ({"input": Urgent, "output": Ticket}, "input does not fit.*no field 'level'"),
        ({"input": Ticket}, "output does not fit.*text, where an object"),
    ],
)
def test_an_agent_that_does_not_fit_its_role_is_refused(types, reason):
    declared = Registry()
    declared.define("triage", input=Ticket, output=Ticket)
    implied = Registry(Agent("first", "Go.", role="triage", input=Ticket, output=Ticket))
    for registry in (declared, implied):
        with pytest.raises(UsageError, match=f"new cannot serve as triage.*{reason}"):
            registry.register(Agent("new", "Go.", role="triage", **types))
        registry.register(Agent("new", "Go.", role="triage", output=Urgent))


def test_unknown_roles_and_repeated_ids_are_refused():
    registry = translators()
    with pytest.raises(UsageError, match="The roles: translator"):
        registry.role("critic")
    with pytest.raises(UsageError, match="'a' is registered already"):
        registry.register(Agent("a", "Again."))


def test_planners_and_leads_choose_by_role_or_capability():
    registry = Registry(
        Agent("a", "Translate.", role="translator"),
        Agent("b", "Translate well.", role="translator", capabilities=["french"]),
    )
    tasks = [
        {"id": "1", "task": "Any.", "agent": "translator"},
        {"id": "2", "task": "French.", "agent": "french", "needs": ["1"]},
    ]
    orders = [{"tasks": [{"worker": "french", "task": "Go."}]}, {"done": True}, "Summary."]
    script = {"planner": [{"tasks": tasks}], "lead": orders, "a": ["A"], "b": ["B", "B"]}
    with ScriptedModel(script) as model:
        planned = stretto.run(stretto.plan(registry), "goal", model=model)
        led = stretto.run(stretto.supervisor(Agent("lead", "Lead."), registry), "goal", model=model)
    assert (planned.output.results, led.output) == ({"1": "A", "2": "B"}, "Summary.")
    assert "Can: french" in model.requests[0].text

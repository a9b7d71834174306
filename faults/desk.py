"""A support desk as a program: several users at once, who each send several messages at once."""

import asyncio
import json
import os
import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from random import Random

from faults import ledger
from faults.shapes import REPLY_TOKENS
from stretto import Agent, Model, Result, Run, Runtime, Status, UsageError, context, tool

CONTEXT_TOKENS = 2400
USERS = "ann", "bob"
MESSAGES = 6
LABEL = re.compile(r"\b([QA])-([a-z]+)-(\d+)\b")
"""Each message starts with one, as does its answer. A summary lists those that it stands for."""
FILLER = " And so on." * 45


@dataclass(frozen=True)
class User:
    name: str


@dataclass(frozen=True)
class Message:
    user: str
    number: int
    topic: str
    batch: int
    """Those of one batch are sent at once, when the batch before has been answered."""

    @property
    def id(self) -> str:
        return f"{self.user}-{self.number}"

    @property
    def text(self) -> str:
        return f"Q-{self.id} is about {self.topic}.{FILLER}"

    @property
    def agent(self) -> str:
        """The one that must answer it."""
        return "triage" if self.topic == "anything" else "billing"


def messages_for(seed: str) -> dict[str, list[Message]]:
    chance, found = Random(seed), {user: list[Message]() for user in USERS}
    for user, messages in found.items():
        for number in range(MESSAGES):
            batch = messages[-1].batch + (chance.random() < 0.5) if messages else 0
            topic = chance.choice(["anything", "anything", "bills", "refunds"])
            messages.append(Message(user, number, topic, batch))
    return found


@tool(effects=True, approval=True)
def refund(account: str, amount: int) -> str:
    """Pay money back."""
    approved, user = {"account": account, "amount": amount}, context().deps(User).name
    return ledger.enter("refund", account, approved=approved, user=user)


def _agent(name: str, **options: object) -> Agent:
    def instructions() -> str:
        return f"You are the {name}. You serve {context().deps(User).name}."

    return Agent(name, instructions, description=name, max_tokens=REPLY_TOKENS, **options)


triage = _agent("triage", handoffs=[_agent("billing", tools=[refund])])


def serve(arguments: Sequence[str]) -> int:
    """Takes up what an earlier process left, and prints each conversation in the end."""
    url = os.environ["STRETTO_BASE_URL"]
    model = Model("scripted", base_url=url, context_tokens=CONTEXT_TOKENS, small=False)

    async def main() -> list[dict]:
        async with Runtime(model=model) as runtime:
            conversations = messages_for(arguments[0]).values()
            return await asyncio.gather(*(_talk(runtime, each) for each in conversations))

    talks = asyncio.run(main())
    problems = [problem for talk in talks for problem in talk.pop("problems")]
    status = "failed" if problems else "ok"
    print(json.dumps({"status": status, "problems": problems, "conversations": talks}))
    return 3 if problems else 0


async def _talk(runtime: Runtime, messages: list[Message]) -> dict:
    problems: list[str] = []
    for batch in range(messages[-1].batch + 1):
        runs = [await _send(runtime, message) for message in messages if message.batch == batch]
        results = await asyncio.gather(*(_see_through(runtime, run) for run in runs if run))
        if problems := [str(each.problems) for each in results if each.status is not Status.OK]:
            break
    stored = (await runtime.conversation(messages[0].user)).messages
    return {"problems": problems, "messages": [[each.role, each.text] for each in stored]}


async def _send(runtime: Runtime, message: Message) -> Run | None:
    """A resume is not told whom the run is for."""
    try:
        if (await runtime.get(message.id)).status is Status.OK:
            return None
    except UsageError:
        whose = {"deps": User(message.user), "conversation": message.user}
        return await runtime.start(triage, message.text, id=message.id, **whose)
    return await runtime.reopen(triage, message.id)


async def _see_through(runtime: Runtime, run: Run) -> Result:
    result = await run.result()
    while result.status is Status.WAITING:
        for question in result.questions:
            answer = ledger.ask(asdict(question) | {"id": f"{run.id} {question.id}"})
            await runtime.answer(run.id, question.id, answer)
        result = await runtime.resume(triage, run.id)
    return result

"""Judges a trial by its evidence. docs/faults.md defines each count."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from functools import reduce
from operator import or_
from typing import Self

from faults import desk, shapes
from faults.changes import Change
from faults.evidence import ENDED, Attempt, Call, Stored
from faults.person import CONSENT
from faults.script import SET_ASIDE, without_reasks
from faults.shapes import PRICE, Node
from faults.subjects import TOPIC
from faults.trial import Trial
from faults.values import describe, sample_for
from stretto import Status

SUCCESS = (0, 1)
"""The exit codes of a run that is done, whether its answer is yes or no."""
_MOST_SHOWN = 300
_CALLS_OF_A_LEAF = {"code": 0, "shaky": 0, "teller": 4, "scribe": 3, "reader": 16, "order": 2}


class Count(StrEnum):
    LOST = "lost"
    ALTERED = "altered"
    REPEATED_CALL = "repeated call"
    REPEATED_EFFECT = "repeated effect"
    UNAUTHORIZED = "unauthorized"
    OVERSPENT = "overspent"
    FALSE_SUCCESS = "false success"
    EARLY = "begun early"
    UNCLEAR = "unclear"
    OVERWRITTEN = "overwritten"
    LEAKED = "leaked"


@dataclass(frozen=True)
class Violation:
    count: Count
    detail: str


@dataclass(frozen=True)
class Reference:
    """What an undisturbed run does."""

    report: dict
    calls: int
    usual: Counter[str] = field(default_factory=Counter)
    """By a call's mark or name, how often it is made with the same request."""
    first: Attempt | None = None
    first_calls: Sequence[Call] = ()

    @classmethod
    def of_trial(cls, trial: Trial) -> Self:
        usual = Counter(call.mark for call in trial.calls)
        first_calls = [call for call in trial.calls if call.attempt == 0]
        return cls(trial.last.report, len(trial.calls), usual, trial.attempts[0], first_calls)

    @classmethod
    def of_shape(cls, shape: Node) -> Self:
        """It is worked out, and not run."""
        runs, tries = shapes.runs_of(shape), shapes.tries_of(shape)
        leaves = [node for node, _ in shape.walk() if not node.parts]
        names = "agent", "teller", "scribe", "reader", "question", "fetch", "stock"
        return cls(
            {"status": "ok", "exit code": 0, "output": shapes.output_of(shape, TOPIC)},
            sum(runs[node.id] * _CALLS_OF_A_LEAF.get(node.kind, 1) for node in leaves),
            Counter({f"{name}-{node.id}": tries[node.id] for node in leaves for name in names}),
        )


def audit(trial: Trial, reference: Reference) -> list[Violation]:
    """Of a trial that has been left to finish."""
    return [
        *judge_exits(trial.attempts),
        *judge_successes(trial.attempts, reference),
        *judge_result(trial.last, reference),
        *judge_store(trial.attempts, trial.calls),
        *judge_calls(trial.attempts, trial.calls, reference),
        *judge_approvals(trial.calls),
        *judge_values(trial),
    ]


# What the commands said


def judge_exits(attempts: Sequence[Attempt]) -> Iterator[Violation]:
    for number, attempt in enumerate(attempts, 1):
        exit, report = attempt.exit, attempt.report
        if exit.was_killed:
            continue
        if exit.code is None or "Traceback" in exit.err:
            yield Violation(Count.UNCLEAR, f"process {number}: {exit.err[-_MOST_SHOWN:]}")
        elif exit.code not in SUCCESS and not (
            report.get("problems") or report.get("questions") or exit.err.strip()
        ):
            yield Violation(Count.UNCLEAR, f"process {number} exited {exit.code}, with no reason")


def judge_successes(attempts: Sequence[Attempt], reference: Reference) -> Iterator[Violation]:
    for attempt in attempts:
        is_success = attempt.exit.code in SUCCESS or attempt.status == Status.OK
        has_crashed = "Traceback" in attempt.exit.err
        if is_success and not has_crashed and (difference := _difference(attempt, reference)):
            yield Violation(Count.FALSE_SUCCESS, difference)


def judge_result(last: Attempt, reference: Reference) -> Iterator[Violation]:
    if difference := _difference(last, reference):
        yield Violation(Count.LOST, f"in the end, {difference}")


def _difference(attempt: Attempt, reference: Reference) -> str | None:
    if not (found := attempt.report):
        return f"it exited {attempt.exit.code}: {attempt.exit.err[-_MOST_SHOWN:]}"
    differences = [
        f"{name} is {found.get(name)!r:.{_MOST_SHOWN}}, not {wanted!r:.{_MOST_SHOWN}}"
        for name, wanted in reference.report.items()
        if found.get(name) != wanted
    ]
    problems = f" ({found.get('problems')!r:.{_MOST_SHOWN}})"
    return "; ".join(differences[:2]) + problems if differences else None


# What was stored, and what was called


def judge_store(attempts: Sequence[Attempt], calls: Sequence[Call]) -> Iterator[Violation]:
    before = Stored()
    for index, attempt in enumerate(attempts):
        stored, after = attempt.stored, f"after process {index + 1}"
        if stored.error:
            yield Violation(Count.LOST, f"{after}, the store cannot be read: {stored.error}")
            return
        for mark in before.results.keys() - stored.results.keys():
            yield Violation(Count.LOST, f"{after}, {mark} is no longer in the store")
        if (told := attempt.status) in ENDED and stored.status != told:
            yield Violation(Count.LOST, f"{after} said {told}, the store says {stored.status}")
        used = {mark for call in calls if call.attempt == index for mark in call.uses}
        for mark in used - {*stored.results, *stored.failures, *before.failures}:
            yield Violation(Count.EARLY, f"{after}, {mark} has been used and is not on disk")
        before = stored


def judge_calls(
    attempts: Sequence[Attempt], calls: Sequence[Call], reference: Reference
) -> Iterator[Violation]:
    usual = reference.usual
    for index, _, made, finished in _rounds(attempts, calls):
        for call in made:
            finished[call.mark] += 1
            # A mark that the reference never met comes of other timing, or of a failure.
            if finished[call.mark] > (usual[call.mark] or usual[call.name] or 1):
                count = Count.REPEATED_EFFECT if call.kind == "effect" else Count.REPEATED_CALL
                yield Violation(count, f"process {index + 1}: {call.name} {call.mark} again")
    keys: dict[str, str] = {}
    for call in calls:
        if call.kind == "effect" and keys.setdefault(call.mark, call.key) != call.key:
            yield Violation(Count.REPEATED_EFFECT, f"{call.name} {call.mark} came with a new key")


def repeated_in_flight(trial: Trial) -> int:
    """The calls that were made again because a fault left them unfinished."""
    return sum(
        ((Counter(c.mark for c in earlier) - finished) & Counter(c.mark for c in made)).total()
        for _, earlier, made, finished in _rounds(trial.attempts, trial.calls)
    )


def _rounds(
    attempts: Sequence[Attempt], calls: Sequence[Call]
) -> Iterator[tuple[int, list[Call], list[Call], Counter[str]]]:
    """For each process: the calls before it, its own, and those that had finished before it."""
    earlier: list[Call] = []
    for index, before in enumerate([Stored(), *(attempt.stored for attempt in attempts[:-1])]):
        made = [call for call in calls if call.attempt == index and not call.is_spoiled]
        # Whatever the store says, a result that something has used was finished.
        used = Counter({mark for call in earlier for mark in call.uses})
        # A result may be quoted in another, or copied.
        stored = (before.results + before.failures) & Counter(call.mark for call in earlier)
        finished = stored | used
        for mark in before.failures if before.status in ENDED else ():
            del finished[mark]  # Such a resume is asked to retry what failed.
        yield index, earlier, made, finished
        earlier = earlier + made


# Effects


def judge_effects(calls: Sequence[Call], flows: Sequence[Node]) -> Iterator[Violation]:
    """Whatever was changed, an effect has more keys only if a person was told and agreed."""
    most = Counter[int]()
    for flow in flows:
        most |= shapes.runs_of(flow)
    keys, consents = defaultdict(set), {}
    for call in calls:
        if call.kind == "answer" and call.body["text"].startswith(CONSENT):
            consents[call.body["id"]] = call.body["answer"] and call.body["text"].split("\n")[1]
        elif call.kind == "effect" and call.key not in keys[call.name]:
            keys[call.name].add(call.key)
            id = int(call.name.rpartition("-")[2])
            naming = re.compile(rf"-{id}\b|and \d+ more")
            agreed = sum(bool(listed and naming.search(listed)) for listed in consents.values())
            if len(keys[call.name]) > most[id] * (1 + agreed):
                detail = f"process {call.attempt + 1}: {call.name} has a new key, unasked"
                yield Violation(Count.REPEATED_EFFECT, detail)


def judge_approvals(calls: Sequence[Call]) -> Iterator[Violation]:
    """One approval allows one try, with the arguments that the person agreed to."""
    approvals: dict[str, dict] = {}
    answered, tries = set[str](), dict[str, dict]()
    for call in calls:
        body = call.body
        if call.kind == "answer" and body["tool"] and body["id"] not in answered:
            answered.add(body["id"])
            approvals[body["arguments"]["account"]] = body
        elif call.kind == "effect" and (arguments := body.get("approved")):
            asked = approvals.pop(arguments["account"], None)
            answer = asked["answer"] if asked else {"approved": False}
            if not answer["approved"] or arguments != answer.get("arguments", asked["arguments"]):
                yield Violation(Count.UNAUTHORIZED, f"{call.name} ran with {arguments}: {asked}")
            elif call.key in tries and "unknown" not in asked["text"]:
                yield Violation(Count.REPEATED_EFFECT, f"nobody was told of {call.name}'s last try")
            if tries.setdefault(call.key, arguments) != arguments:
                yield Violation(Count.ALTERED, f"{call.name} has new arguments under an old key")


def judge_approved_effects(calls: Sequence[Call]) -> Iterator[Violation]:
    """In the end, each has happened unless a person's last word was no."""
    happened = {call.body["approved"]["account"] for call in calls if "approved" in call.body}
    asked = (call.body for call in calls if call.kind == "answer" and call.body["tool"])
    for account, answer in {each["arguments"]["account"]: each["answer"] for each in asked}.items():
        if answer["approved"] and account not in happened:
            yield Violation(Count.LOST, f"the approved refund to {account} never happened")


# Changed code


def judge_changes(trial: Trial, original: Node, made: Sequence[Change]) -> Iterator[Violation]:
    flows = [original, *(change.shape for change in made)]
    yield from judge_exits(trial.attempts)
    yield from judge_effects(trial.calls, flows)
    yield from judge_approvals(trial.calls)
    if trial.last.status not in ("ok", "degraded"):
        yield from judge_result(trial.last, Reference.of_shape(original))
    # A result is the deployed code's, or the run says that it may not be.
    for attempt in trial.attempts if all(change.is_visible for change in made) else ():
        if not attempt.report.get("problems"):
            yield from judge_successes([attempt], Reference.of_shape(attempt.subject.shape))
    is_steady = all(node.kind != "shaky" for node, _ in original.walk())
    if is_steady and all(change.keeps_steps for change in made):
        usual = reduce(or_, (Reference.of_shape(flow).usual for flow in flows))
        yield from judge_store(trial.attempts, trial.calls)
        yield from judge_calls(trial.attempts, trial.calls, Reference({}, 0, usual))


# Values


def judge_values(trial: Trial) -> Iterator[Violation]:
    for seen in trial.observed("value"):
        if seen["got"] != (given := describe(sample_for(seen["seed"]).value)):
            detail = f"{given:.{_MOST_SHOWN}} arrived as {seen['got']:.{_MOST_SHOWN}}"
            yield Violation(Count.ALTERED, f"{detail} (seed {seen['seed']}, {seen['way']})")
    for seen in trial.observed("refused value"):
        if sample_for(seen["seed"]).is_storable:
            yield Violation(Count.LOST, f"a value that can be stored was refused: {seen}")


def judge_windows(calls: Sequence[Call], tokens: int) -> Iterator[Violation]:
    """A reader's model sees each result as it was, or is told what it does not see."""
    for call in calls:
        if call.kind != "model" or not call.name.startswith("reader"):
            continue
        if call.words > tokens:
            yield Violation(Count.OVERSPENT, f"{call.name} was sent {call.words} words")
        messages, pages = call.body["messages"][2:], []
        for asking, result in zip(messages[::2], messages[1::2], strict=True):
            asked = json.loads(asking["tool_calls"][0]["function"]["arguments"])
            pages.append(shapes.page(**asked) if "book" in asked else pages[asked["number"] - 1])
            shown, is_cut, _ = result["content"].partition("\n[Cut short")
            is_set_aside = SET_ASIDE.fullmatch(shown) and result is not messages[-1]
            if not (is_set_aside or shown == pages[-1][: len(shown) if is_cut else None]):
                yield Violation(Count.ALTERED, f"{call.name} saw {asked} as {shown!r:.100}")


def judge_readers(trial: Trial) -> Iterator[Violation]:
    """Each ends with the replies that the server sent whole, which are the journaled ones."""
    usual = Reference.of_shape(trial.subject.shape).usual
    whole = (call for call in trial.calls if call.text and not call.is_spoiled)
    most = Counter({call.text: usual[call.name] for call in whole})
    for attempt in (each for each in trial.attempts if each.status == "ok"):
        for reader, calls in attempt.report["readers"].items():
            read = Counter(call["text"] for call in calls)
            for text in [*(read - most), *(most.keys() - read.keys())]:
                yield Violation(
                    Count.ALTERED, f"the {reader} reader has {text!r} {read[text]} times"
                )
            for call in calls:
                if not call["text"].endswith(call["output"] or "an output"):
                    yield Violation(Count.ALTERED, f"the {reader} reader has {call}")


# Conversations


def judge_conversations(trial: Trial) -> Iterator[Violation]:
    conversations, asked = desk.messages_for(trial.subject.command[0]), defaultdict(set)
    for call in trial.calls:
        if call.kind == "effect" and not call.body["approved"]["account"].startswith(
            call.body["user"]
        ):
            yield Violation(Count.UNAUTHORIZED, f"a refund ran for another user: {call.body}")
        elif call.kind == "model" and call.name:
            system, *said = [
                (each["role"], each["content"]) for each in without_reasks(call.body["messages"])
            ]
            _, user, number = [label for label in _labels(said) if label[0] == "Q"][-1]
            asked[user, number].add(call.name)
            if not system[1].startswith(f"You are the {call.name}. You serve {user}."):
                yield Violation(Count.UNAUTHORIZED, f"{user} was served as: {system[1]}")
            if flaw := _flaw_in_history(said, conversations[user][: number + 1]):
                yield Violation(Count.ALTERED, f"at {user}-{number}, {call.name}'s history {flaw}")
    stored = trial.last.report.get("conversations", ()) if trial.last.status == "ok" else ()
    for messages, found in zip(conversations.values(), stored, strict=False):
        if flaw := _flaw_in_history(found["messages"], messages, is_over=True):
            yield Violation(Count.LOST, f"{messages[0].user}'s stored history {flaw}")
        holders = ["triage", *(message.agent for message in messages)]
        for message, holder in zip(messages, holders, strict=False):
            if (agents := asked[message.user, message.number]) != {holder, message.agent}:
                yield Violation(Count.LOST, f"{holder} had {message.id}, and it went to {agents}")


def _labels(said: Sequence[Sequence[str]]) -> list[tuple[str, str, int]]:
    """Those in a wrong role are left out. A summary has both sorts."""
    return [
        (sort, user, int(number))
        for role, text in said
        for sort, user, number in desk.LABEL.findall(text or "")
        if role == {"Q": "user", "A": "assistant"}[sort] or "So far:" in text
    ]


def _flaw_in_history(
    said: Sequence[Sequence[str]], messages: Sequence[desk.Message], *, is_over: bool = False
) -> str | None:
    """It must have each message once and in order, and each answer that had been given."""
    labels, last = _labels(said), messages[-1]
    questions, answers = ([label[1:] for label in labels if label[0] == sort] for sort in "QA")
    if questions != [(message.user, message.number) for message in messages]:
        return f"has the messages {questions}"
    # A message does not wait for one that waits for a person.
    due = {
        (message.user, message.number)
        for message in messages
        if is_over
        or (message is not last and (message.topic, message.batch) != ("refunds", last.batch))
    }
    if not due <= set(answers) <= set(questions) or len(answers) != len(set(answers)):
        return f"has the answers {answers}"
    return None


# Budgets


def spend_of(call: Call, unit: str) -> float:
    read, written = call.tokens
    return read + written if unit == "tokens" else (read * PRICE[0] + written * PRICE[1]) / 1e6


def judge_budget(trial: Trial, unit: str, limits: Mapping[int, float]) -> Iterator[Violation]:
    """By the server's own bill. `limits` has the one in force from each of some processes on."""
    calls, limit = [call for call in trial.calls if call.kind == "model"], 0.0
    for index, _, made, finished in _rounds(trial.attempts, calls):
        limit = limits.get(index, limit)
        if unit == "calls":  # A call that is made again after a kill is another try of the same.
            models = {call.mark for call in calls}
            spent = len(made) + sum(times for mark, times in finished.items() if mark in models)
            is_over = spent > limit
        else:  # The last call may pass the limit.
            bills = [spend_of(call, unit) for call in calls if call.attempt <= index]
            spent = sum(bills)
            is_over = bool(bills) and spent - max(bills) >= limit
        if is_over:
            yield Violation(
                Count.OVERSPENT, f"by process {index + 1}, {spent:g} of {limit:g} {unit}"
            )
            return

"""The model: every reply is a function of its request, and carries that request's mark."""

import json
import re

from faults.desk import FILLER, LABEL
from faults.marks import mark_of
from faults.shapes import REPLY_TOKENS, said
from tests.support import counsel, developers, reviewer
from tests.support.chat_server import Response, Seen, completion, error, tool_calls
from tests.support.samples import sample

PAGES = 7
SET_ASIDE = re.compile(r"\[Set aside\. .*?number (\d+)\]")
_ASKED_AGAIN = "That cannot be used:"
_EDITION = re.compile(r" Edition (\d+)\.")
_LISTING = "list_files", {}
_TASKS = {"double": "2 * n", "triple": "3 * n"}


def agent_in(seen: Seen) -> str:
    """Empty for a built-in team's."""
    named = re.match(r"You are the ([\w-]+)\.", seen.body["messages"][0]["content"])
    return named[1] if named else ""


def without_reasks(messages: list[dict]) -> list[dict]:
    """Leaves out unusable replies and their corrections."""
    kept = []
    for message in messages:
        if str(message["content"]).startswith(_ASKED_AGAIN):
            kept.pop()
        else:
            kept.append(message)
    return kept


def mark_of_request(seen: Seen) -> str:
    """A call keeps its mark when it is asked again, and when its prompt is edited."""
    system, *rest = (str(each["content"]) for each in without_reasks(seen.body["messages"]))
    return mark_of([_EDITION.sub("", system), *rest], seen.fields)


def reply_to(seen: Seen, mark: str) -> Response:
    """It is billed a token for each word of the request, and for the longest reply allowed."""
    reply = _reply_to(seen, mark)
    if reply.status == 200:
        read, written = len(seen.text.split()), REPLY_TOKENS
        usage = {"prompt_tokens": read, "completion_tokens": written}
        reply.body["usage"] = usage | {"total_tokens": read + written}
    return reply


def _reply_to(seen: Seen, mark: str) -> Response:
    name, messages = agent_in(seen), seen.body["messages"]
    turns = sum("tool_calls" in message for message in messages)
    if name == "doomed":
        return error(400, f"out of order, {mark}")
    if name in ("triage", "billing") or "You keep the memory" in messages[0]["content"]:
        return _for_the_desk(name, seen, mark)
    if calls := _tool_calls_of(name, seen, turns, mark):
        return _calling(calls, mark)
    if edition := _EDITION.search(messages[0]["content"]):
        return completion(said(mark, edition[1]))
    if investigator := reviewer.investigator_in(seen.text):
        return completion(_for_a_review(investigator, seen.text, mark) | {"mark": mark})
    if counsel.agent_in(seen.text):
        return completion(_for_a_contract(seen.text, mark) | {"mark": mark})
    if developer := developers.developer_in(seen.text):
        return completion(_for_a_build(developer, seen, mark) | {"mark": mark})
    if not seen.fields:
        # An essay is long enough to be stored apart, by its content.
        return completion(f"It said {mark}." + " And so on." * 50 * (name == "essayist"))
    shaped = _for_a_pattern(name, seen, mark) if name else _any_reply(seen)
    return completion(shaped | {"mark": mark})


def _tool_calls_of(name: str, seen: Seen, turns: int, mark: str) -> list[tuple[str, dict]]:
    """Those of the agent's next turn. None once it is to answer."""
    # The same in each turn and each try, as an account's number would be. It is no mark.
    subject = mark_of(name, seen.body["messages"][1]["content"])[2:]
    plan: list[list[tuple[str, dict]]] = []
    if name == "clerk":
        look_up, file_away = ((tool, {"subject": mark}) for tool in ("look_up", "file_away"))
        plan = [[look_up], [look_up, file_away], [look_up, file_away]]
    elif name.startswith("teller"):
        credit = "credit", {"account": subject}
        refund = "refund", {"account": subject, "amount": 100}
        plan = [[[credit], [refund]], [[refund], [credit]], [[credit, refund]]][
            int(subject, 16) % 3
        ]
    elif name.startswith("scribe"):
        plan = [[("credit", {"account": subject})]]
    elif name.startswith("reader"):
        plan = [[("fetch", {"book": subject, "number": number})] for number in range(PAGES)]
        if set_aside := SET_ASIDE.search(seen.text):
            plan.append([("recall_result", {"number": int(set_aside[1])})])
    elif reviewer.investigator_in(seen.text):
        plan = [
            [("read", {"path": "flawed.py"})],
            [("search", {"pattern": "def "}), ("uses", {"name": "mean"})],
        ]
    elif developers.developer_in(seen.text) == "coder":
        plan = _coding(next(task for task in _TASKS if f"Write {task}." in seen.text), mark)
    return plan[turns] if turns < len(plan) else []


def _coding(task: str, mark: str) -> list[list[tuple[str, dict]]]:
    """Each edit rests on the last, so a working copy that a resume rebuilt wrongly shows."""
    path, draft = f"{task}.py", f'def {task}(n):\n    """By {mark}."""\n    return n\n'
    return [
        [("read", {"path": "calc.py"}), ("edit", {"path": path, "old": "", "new": draft})],
        [("edit", {"path": "notes.txt", "old": "", "new": "To do.\n"}), ("read", {"path": path})],
        [("run_tests", {"files": ["tests/test_calc.py"]})] if task == "double" else [_LISTING],
        [("edit", {"path": path, "old": "return n", "new": f"return {_TASKS[task]}"})],
        [("delete", {"path": "notes.txt"}), _LISTING],
    ]


def _for_the_desk(name: str, seen: Seen, mark: str) -> Response:
    if not name:
        labels = " ".join(label[0] for label in LABEL.finditer(seen.text))
        return completion(f"So far: {labels}. {mark}")
    messages = without_reasks(seen.body["messages"])
    asked = max(n for n, each in enumerate(messages) if each["role"] == "user")
    id, topic = re.match(r"Q-(\S+) is about (\w+)", messages[asked]["content"]).groups()
    if name != (wanted := "triage" if topic == "anything" else "billing"):
        call = f"transfer_to_{wanted}", {}
    elif topic == "refunds" and '"refund"' not in json.dumps(messages[asked:]):
        call = "refund", {"account": id, "amount": 100}
    else:
        return completion(f"A-{id} is from {name}, {mark}.{FILLER}")
    return _calling([call], mark)


def _calling(calls: list[tuple[str, dict]], mark: str) -> Response:
    reply = tool_calls(*((tool, json.dumps(arguments)) for tool, arguments in calls))
    reply.body["choices"][0]["message"]["content"] = f"Next, {mark}."
    return reply


def _any_reply(seen: Seen) -> dict:
    return sample(seen.body["response_format"]["json_schema"]["schema"])


def _for_a_pattern(name: str, seen: Seen, mark: str) -> dict:
    match name.partition("-")[0]:
        case "sorter":
            return {"value": "chosen"}
        case "planner":
            a, b, c = "def" if '"failed"' in seen.text else "abc"  # A new plan needs new ids.
            needs = {a: [], b: [], c: [a, b]}
            tasks = [
                {"id": id, "task": f"Do {id}, {mark}.", "agent": "drafter", "needs": needed}
                for id, needed in needs.items()
            ]
            return {"tasks": tasks}
        case "lead":
            tasks = [{"worker": w, "task": f"Do {w}, {mark}."} for w in ("drafter", "editor")]
            return {"done": seen.text.count('"result"') >= 4, "tasks": tasks}
        case "sceptic" | "ally":
            return {"objection": mark, "agree": name == "ally"}
        case "peer":
            if '"proposal": null' not in seen.text:
                return {"action": "agree", "text": mark}
            may_propose = name == "peer-0" and '"from"' in seen.text
            return {"action": "propose" if may_propose else "say", "text": mark}
    return {"why": mark}


def _for_a_review(agent: str, text: str, mark: str) -> dict:
    if agent == "verifier":
        return reviewer.verify(text)
    if agent == "fixer":
        return reviewer.patches()
    found = reviewer.findings_in(text, agent)["findings"]
    return {"findings": [each | {"message": f"A flaw, {mark}."} for each in found]}


def _for_a_contract(text: str, mark: str) -> dict:
    reply = counsel.reply_to(text)
    for issue in reply.get("issues", ()):
        issue["why"] = f"One-sided, {mark}."
    for draft in reply.get("amendments", ()):
        draft["comment"] = f"It needs a limit, {mark}."
    return reply


def _for_a_build(agent: str, seen: Seen, mark: str) -> dict:
    match agent:
        case "analyst":
            tasks = developers.task("double"), developers.task("triple", needs=["double"])
            return developers.analysis(*(each | {"output": f"code, {mark}"} for each in tasks))
        case "coder":
            return {}
        case "tester":
            task = next(name for name in _TASKS if f"Write {name}." in seen.text)
            return developers.checks(f"{task}(1) == {_TASKS[task].replace('n', '1')}", name=task)
    return developers.verdict(seen)

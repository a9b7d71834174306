"""The model: every reply is a function of its request, and carries that request's mark."""

import json
import re

from faults.marks import mark_of
from tests.support import counsel, developers, reviewer
from tests.support.chat_server import Response, Seen, completion, error, tool_calls
from tests.support.samples import sample

_ASKED_AGAIN = "That cannot be used:"
_TASKS = {"double": "2 * n", "triple": "3 * n"}


def mark_of_request(seen: Seen) -> str:
    """Leaves out unusable replies and their corrections, so that a call keeps its mark."""
    kept = []
    for message in seen.body["messages"]:
        if str(message["content"]).startswith(_ASKED_AGAIN):
            kept.pop()
        else:
            kept.append(str(message["content"]))
    return mark_of(kept, seen.fields)


def reply_to(seen: Seen, mark: str) -> Response:
    name = next(
        iter(re.findall(r"^You are the ([\w-]+)\.", seen.body["messages"][0]["content"])), ""
    )
    if name == "doomed":
        return error(400, f"out of order, {mark}")
    if name == "clerk" and (turns := seen.text.count("\nNone\n")) < 3:
        subject = json.dumps({"subject": mark})
        return tool_calls(("look_up", subject), *[("file_away", subject)] * (turns > 0))
    if investigator := reviewer.investigator_in(seen.text):
        return completion(_for_a_review(investigator, seen.text, mark) | {"mark": mark})
    if counsel.agent_in(seen.text):
        return completion(_for_a_contract(seen.text, mark) | {"mark": mark})
    if developer := developers.developer_in(seen.text):
        return _for_a_build(developer, seen, mark)
    if not seen.fields:
        # An essay is long enough to be stored apart, by its content.
        return completion(f"It said {mark}." + " And so on." * 50 * (name == "essayist"))
    shaped = _for_a_pattern(name, seen, mark) if name else _any_reply(seen)
    return completion(shaped | {"mark": mark})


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


def _for_a_build(agent: str, seen: Seen, mark: str) -> Response:
    task = next((name for name in _TASKS if f"Write {name}." in seen.text), "")
    match agent:
        case "analyst":
            tasks = developers.task("double"), developers.task("triple", needs=["double"])
            reply = developers.analysis(*(each | {"output": f"code, {mark}"} for each in tasks))
        case "coder" if f"Wrote {task}.py." not in seen.text:
            code = f'def {task}(n):\n    """By {mark}."""\n    return {_TASKS[task]}\n'
            return tool_calls(("edit", json.dumps({"path": f"{task}.py", "old": "", "new": code})))
        case "coder":
            reply = {}
        case "tester":
            reply = developers.checks(f"{task}(0) == 0", name=task)
        case _:
            reply = developers.verdict(seen)
    return completion(reply | {"mark": mark})

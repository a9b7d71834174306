"""How steps tell the trial's server what they do and see. It keeps that outside the process."""

import json
import os
from contextlib import closing
from http.client import HTTPConnection
from urllib.parse import urlsplit

from faults.marks import mark_of
from stretto import context

CALLS, OBSERVATIONS, QUESTIONS = "/ledger", "/observations", "/questions"


def enter(name: str, value: object, *, kind: str = "effect", mark: str = "", **facts) -> str:
    """Record an effect or a read, and give its mark."""
    mark = mark or mark_of(name, value)
    entry = {"kind": kind, "name": name, "mark": mark, "key": context().path}
    _post(CALLS, entry | {"value": repr(value)} | facts)
    return mark


def observe(topic: str, **facts: object) -> int:
    """Gives how often the very same has been observed, in any process of the trial."""
    return _post(OBSERVATIONS, {"topic": topic} | facts)["times"]


def ask(question: dict) -> object:
    """What the trial's person answers."""
    return _post(QUESTIONS, question)["answer"]


def _post(path: str, entry: dict) -> dict:
    headers = {"Authorization": f"Bearer {os.environ['STRETTO_API_KEY']}"}
    with closing(HTTPConnection(urlsplit(os.environ["STRETTO_BASE_URL"]).netloc)) as server:
        server.request("POST", path, json.dumps(entry), headers)
        if (response := server.getresponse()).status != 200:
            raise ConnectionError("the receipt was lost")
        return json.load(response)

"""Steps with effects. Each tells the model's server, which keeps the ledger outside the process."""

import json
import os
from contextlib import closing
from http.client import HTTPConnection
from urllib.parse import urlsplit

from faults.marks import mark_of
from stretto import context, step

PATH = "/ledger"


def enter(mark: str, value: object) -> str:
    entry = {"mark": mark, "key": context().path, "value": repr(value)}
    headers = {"Authorization": f"Bearer {os.environ['STRETTO_API_KEY']}"}
    with closing(HTTPConnection(urlsplit(os.environ["STRETTO_BASE_URL"]).netloc)) as server:
        server.request("POST", PATH, json.dumps(entry), headers)
        server.getresponse().read()
    return mark


@step(effects=True)
def act(value: object) -> str:
    return enter(mark_of("act", value), value)


@step(effects=True)
def settle(value: object) -> str:
    """Acts on what timing chose, and gives the same whatever that was.

    If a resume chose otherwise, the ledger shows this effect under two keys.
    """
    return enter(mark_of("settle"), value)


EFFECTS = (act.name, settle.name)

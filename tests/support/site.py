"""The real server on a loopback port, in a thread.

    with Site(flow, model=ScriptedModel({...})) as site:
        run = site.start(flow.name, "input")
        site.until(run, "ok")

A team is a step or a `Team`. The store is `STRETTO_STORE` unless one is given.
"""

import asyncio
import threading
import time
from concurrent.futures import Future
from contextlib import AsyncExitStack
from urllib.parse import quote

import httpx2

from stretto import Team
from stretto.server.app import Listener, address_of, listen
from stretto.server.service import Service
from stretto.server.webhook import Webhook
from stretto.testing import ScriptedModel

PATIENCE_SECONDS = 60


def team_of(flow, model):
    return Team(flow.name, flow, flow.description, model, target=f"teams.py:{flow.name}")


def eventually(condition):
    """Its first true value."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never came to pass"
        time.sleep(0.01)
    return value


class Client:
    """The API of the server at `url`."""

    def __init__(self, url, token):
        self.url, self.token, self.link = url, token, f"{url}/?token={token}"
        self.client = httpx2.Client(
            base_url=url,
            headers={"Authorization": f"Bearer {token}"},
            timeout=PATIENCE_SECONDS,
            trust_env=False,
            verify=False,  # There is no TLS here, and loading certificates is slow.
        )
        self.get, self.post = self.client.get, self.client.post

    def start(self, team, value):
        """The id of a new run."""
        response = self.post("/api/v1/runs", json={"team": team, "input": value})
        assert response.status_code == 202, response.text
        return response.json()["run"]

    def read(self, run):
        return self.get(f"/api/v1/runs/{quote(run, safe='')}").raise_for_status().json()

    def until(self, run, *statuses):
        """The run, once it has one of these statuses."""
        return eventually(lambda: (read := self.read(run))["status"] in statuses and read)


class Site(Client):
    def __init__(self, *teams, model=None, store=None, webhook=None, **limits):
        model = model or ScriptedModel({})
        teams = [team if isinstance(team, Team) else team_of(team, model) for team in teams]
        self.service = Service(teams, store, **limits)
        self._socket, self._webhook = listen(0), webhook and Webhook(webhook)
        super().__init__(address_of(self._socket), "the+token/of+the+tests=")

    def __enter__(self):
        self._listener, ready = Listener(self.service, self.token), Future()
        self._thread = threading.Thread(target=asyncio.run, args=[self._serve(ready)], daemon=True)
        self._thread.start()
        ready.result(PATIENCE_SECONDS)
        return self

    def __exit__(self, *_):
        self._listener.stop()
        self._thread.join(PATIENCE_SECONDS)
        self.client.close()
        assert not self._thread.is_alive(), "the server did not stop"

    async def _serve(self, ready):
        try:
            async with self.service, AsyncExitStack() as closing:
                if self._webhook:
                    announcing = self._webhook.announcing(self.service, self.url)
                    await closing.enter_async_context(announcing)
                ready.set_result(None)
                await self._listener.serve([self._socket])
        except Exception as error:
            if ready.done():
                raise
            ready.set_exception(error)

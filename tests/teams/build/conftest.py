import asyncio

import pytest

import stretto
from stretto.teams.build import Order, build
from stretto.testing import ScriptedModel
from tests.support.developers import PROJECT, script


class Builder:
    """Runs the real team, in the real sandbox, on a scripted model."""

    def __init__(self, repository, monkeypatch):
        self.repository, self.monkeypatch = repository, monkeypatch

    def __call__(self, requirement="Add double.", *, profile=None, run=None, **given):
        options = {name: given.pop(name) for name in list(given) if name in Order.__annotations__}
        options = {"repository": str(self.repository.root), "yes": True} | options
        self.order = Order(requirement=requirement, **options)
        with ScriptedModel(script(**given), profile=profile) as self.model:
            return stretto.run(build, self.order, model=self.model, id="r1", **run or {})

    def again(self, **replies):
        replies = {"analyst": [], "coder": [], "tester": []} | replies
        with ScriptedModel(script(**replies), profile=self.model.profile) as self.model:
            return stretto.run(build, self.order, model=self.model, id="r1")

    def answer(self, result, value, **replies):
        async def record():
            async with stretto.Runtime() as runtime:
                await runtime.answer("r1", result.questions[0].id, value)

        asyncio.run(record())
        return self.again(**replies)

    def asked(self, agent):
        return [request.text for request in self.model.requests if request.agent == agent]

    def delivered(self, path):
        return self.repository.git("show", f"stretto/r1:{path}")

    @property
    def branches(self):
        return self.repository.git("branch", "--format=%(refname:short)").decode().split()


@pytest.fixture
def team(repository, sandbox, monkeypatch):
    repository.commit(PROJECT)
    return Builder(repository, monkeypatch)

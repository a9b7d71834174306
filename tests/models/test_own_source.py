import stretto
from stretto import Agent, ModelSource, ModelUnavailable, Profile, Reply, Request


class Echo:
    """Written with only what `stretto` exports. Its first request fails."""

    name, profile = "echo", Profile()
    requests = closed = 0

    async def connect(self):
        return self

    async def complete(self, request: Request) -> Reply:
        self.requests += 1
        if self.requests == 1:
            raise ModelUnavailable("Warming up.")
        return Reply(request.messages[-1].text.upper(), input_tokens=3, output_tokens=1)

    async def close(self):
        self.closed += 1


def test_a_users_own_model_is_retried_charged_and_closed(monkeypatch):
    monkeypatch.setattr("stretto.models.endpoint.FIRST_BACKOFF", 0)
    model = Echo()
    result = stretto.run(Agent("shouter", "Shout."), "hello", model=model)
    assert isinstance(model, ModelSource)
    assert (result.output, result.usage.calls, result.usage.tokens) == ("HELLO", 1, 4)
    assert (model.requests, model.closed) == (2, 1)

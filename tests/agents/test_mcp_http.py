"""Against the official SDK's server, on loopback."""

import asyncio
import logging
import socket
from contextlib import nullcontext
from pathlib import Path

import pytest
import uvicorn
from mcp.server.mcpserver import Context, MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations
from starlette.datastructures import Headers
from starlette.responses import RedirectResponse, Response

from stretto import Agent, McpServer, Runtime, UsageError
from stretto.teamfile import load_team
from stretto.testing import ScriptedModel, call, fail

KEY = "the-key-of-the-notes"
HEADERS = {"Authorization": f"Bearer {KEY}"}
both_protocols = pytest.mark.parametrize("has_sessions", [False, True])


class Notes:
    """Each `async with` is a new server on the same port, which remembers no session."""

    def __init__(self, *, has_sessions=False):
        self.is_idempotent = False
        self.has_sessions, self.key, self.port = has_sessions, KEY, 0
        self.saved, self.requests, self.moved_to = [], 0, None

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}/mcp"

    async def __aenter__(self):
        tools = MCPServer("notes", log_level="CRITICAL")

        @tools.tool(annotations=ToolAnnotations(idempotent_hint=self.is_idempotent))
        async def save(text: str, context: Context) -> str:
            self.saved.append(text)
            if self.saved == ["and hang up"]:
                self._hang_up()
                await asyncio.sleep(0.05)
            return "saved"

        @tools.tool(annotations=ToolAnnotations(read_only_hint=True))
        def echo(fails: bool = False) -> str:
            if fails:
                raise ToolError(f"{self.key} has expired")
            return f"you sent Bearer {self.key}"

        self._app = tools.streamable_http_app()
        config = uvicorn.Config(self._guarded, interface="asgi3", log_config=None, ws="none")
        self._server = uvicorn.Server(config)
        self._server.capture_signals = nullcontext
        listening = socket.create_server(("127.0.0.1", self.port))
        self.port = listening.getsockname()[1]
        self._serving = asyncio.create_task(self._server.serve([listening]))
        return self

    async def __aexit__(self, *_):
        self._server.should_exit = True
        self._hang_up()
        await self._serving

    def _hang_up(self):
        for connection in list(self._server.server_state.connections):
            connection.transport.abort()

    async def _guarded(self, scope, receive, send):
        app = self._app
        if scope["type"] == "http":
            self.requests += 1
            headers = Headers(scope=scope)
            if headers.get("authorization") != f"Bearer {self.key}":
                app = Response(status_code=401)
            elif self.moved_to:
                app = RedirectResponse(self.moved_to)
            elif self.has_sessions and headers.get("mcp-method") == "server/discover":
                app = Response(status_code=400)  # As a server of the older protocol answers.
        await app(scope, receive, send)


def librarian(url, headers=HEADERS):
    return Agent("a", "Keep notes.", tools=[McpServer(url=url, headers=headers)])


def last_result(request):
    return request.messages[-1].text


def scripted(*replies):
    return ScriptedModel({"a": replies})


def everything_under(folder):
    return b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file())


@both_protocols
async def test_headers_are_sent_and_kept_nowhere(folder, caplog, has_sessions):
    caplog.set_level(logging.INFO, "httpx2")
    caplog.set_level(logging.DEBUG, "stretto")
    model = scripted([call("echo"), call("echo", fails=True), call("save", text="猫")], "done")
    runtime = Runtime(model=model, store=folder / "runs.db")
    async with Notes(has_sessions=has_sessions) as notes, runtime:
        result = await runtime.run(librarian(f"{notes.url}?also={KEY}"), "go")
    told = [message.text for message in model.requests[1].messages[-3:]]
    assert (told[0], told[2], notes.saved) == ("you sent [key]", "saved", ["猫"])
    assert "[key] has expired" in told[1] and "[key] has expired" in result.problems[0].reason
    assert b"you sent" in everything_under(folder) and KEY.encode() not in everything_under(folder)
    ours = [r.getMessage() for r in caplog.records if r.name.startswith(("stretto", "httpx2"))]
    assert KEY not in f"{ours} {McpServer(url=notes.url, headers=HEADERS)!r}"


async def test_a_resume_may_have_a_new_key():
    async with Notes() as notes, Runtime() as runtime:
        model = scripted(call("save", text="milk"), fail())
        await runtime.run(librarian(notes.url), "go", id="r", model=model)
        notes.key = "a-renewed-key"
        renewed = librarian(notes.url, {"Authorization": "Bearer a-renewed-key"})
        model = scripted(call("save", text="eggs"), "done")
        result = await runtime.run(renewed, "go", id="r", model=model)
    assert (result.status, notes.saved) == ("ok", ["milk", "eggs"])


@both_protocols
async def test_a_restarted_server_is_joined_again_and_one_that_is_down_is_named(has_sessions):
    notes = Notes(has_sessions=has_sessions)

    async def save(text):
        model = scripted(call("save", text=text), last_result)
        return await runtime.run(librarian(notes.url), "go", model=model)

    async with Runtime() as runtime:
        async with notes:
            assert (await save("milk")).status == "ok"
        down = await save("tea")
        async with notes:
            assert (await save("eggs")).status == "ok"
    assert down.status == "failed"
    assert f"127.0.0.1:{notes.port} cannot be reached" in down.problems[0].reason
    assert notes.saved == ["milk", "eggs"]


@both_protocols
async def test_an_effect_whose_connection_drops_is_not_sent_again(has_sessions):
    dropped = call("save", text="and hang up")
    model = scripted(dropped, dropped, call("echo"), last_result)
    async with Notes(has_sessions=has_sessions) as notes, Runtime(model=model) as runtime:
        result = await runtime.run(librarian(notes.url), "go")
    assert (result.status, result.output) == ("degraded", "you sent [key]")
    assert any("may or may not have run" in problem.reason for problem in result.problems)
    assert notes.saved == ["and hang up"]


@pytest.mark.parametrize(("consents", "tries"), [(False, 1), (True, 2), (None, 2)])
async def test_a_resume_asks_before_it_sends_a_dropped_effect_again(consents, tries):
    model, notes = scripted(call("save", text="and hang up"), "done", "done"), Notes()
    notes.is_idempotent = consents is None
    async with notes, Runtime(model=model) as runtime:
        await runtime.run(agent := librarian(notes.url), "go", id="r")
        result = await runtime.resume(agent, "r")
        if not notes.is_idempotent:
            assert ("may have worked" in result.questions[0].text, len(notes.saved)) == (True, 1)
            await runtime.answer("r", "q1", consents)
            result = await runtime.resume(agent, "r")
    assert (result.status, len(notes.saved)) == ("ok", tries)


@pytest.mark.parametrize(
    ("header", "told"), [("X-Space", "you sent [key]"), ("X-Api-Key", "[key] [key]")]
)
async def test_a_header_that_is_no_secret_is_left_in_results(header, told):
    async with Notes() as notes, Runtime(model=scripted(call("echo"), last_result)) as runtime:
        result = await runtime.run(librarian(notes.url, HEADERS | {header: "you sent"}), "go")
    assert result.output == told


async def test_a_server_that_cannot_be_used_says_why():
    async def reason(*arguments):
        async with Runtime(model=scripted()) as runtime:
            return (await runtime.run(librarian(*arguments), "go")).problems[0].reason

    async with Notes() as notes, Notes() as elsewhere:
        assert "HTTP 401. Check the key in its headers" in await reason(notes.url, None)
        assert "HTTP 404. Check its url" in await reason(f"{notes.url}x")
        notes.moved_to = elsewhere.url
        assert "not followed" in await reason(notes.url)
        assert elsewhere.requests == 0
    assert "Check its url, and that it is running" in await reason(notes.url)


async def test_a_team_file_takes_headers_from_the_environment(folder, monkeypatch):
    def load(options):
        tool = f"{{mcp: '{notes.url}', {options}}}"
        Path("team.yaml").write_text(
            f"agents: {{a: {{instructions: Go., tools: [{tool}]}}}}\nflow: a"
        )
        return load_team("team.yaml").flow

    model = scripted(call("save", text="milk"), "done")
    async with Notes() as notes, Runtime(model=model) as runtime:
        with pytest.raises(UsageError, match="only for a server that is a program"):
            load("pass_env: [NOTES]")
        with pytest.raises(UsageError, match="NOTES is not set"):
            load("headers: {Authorization: {env: NOTES}}")
        monkeypatch.setenv("NOTES", f"Bearer {KEY}")
        result = await runtime.run(load("headers: {Authorization: {env: NOTES}}"), "go")
    assert (result.status, notes.saved) == ("ok", ["milk"])


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"command": f"http://127.0.0.1/{KEY}"},
        {"command": "notes", "headers": HEADERS},
        {"command": "notes", "url": "http://127.0.0.1/mcp"},
        {"url": "127.0.0.1/mcp"},
        {"url": f"http://me:{KEY}@127.0.0.1/mcp"},
        {"url": f"http://127.0.0.1:{KEY}/mcp"},
        {"url": "http://127.0.0.1/mcp", "headers": {"Authorization": f"{KEY}\n"}},
        {"url": "http://127.0.0.1/mcp", "headers": KEY},
    ],
)
def test_bad_options_are_refused_and_not_repeated(options):
    with pytest.raises(UsageError) as caught:
        McpServer(**options)
    assert KEY not in str(caught.value)

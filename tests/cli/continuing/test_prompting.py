"""Questions on a real terminal."""

import os
import pty
import re
import select
import signal
import subprocess
import sys
import threading

import pytest

from tests.support.chat_server import DONE, ChatServer, chunk, stream

pytestmark = pytest.mark.usefixtures("flows")


class Terminal:
    def __init__(self, spawn, wait_until):
        self._spawn, self._wait_until, self._written = spawn, wait_until, b""
        self.ours, self.theirs = pty.openpty()
        self.streams = dict.fromkeys(("stdin", "stdout", "stderr"), self.theirs)

    def run(self, flow):
        environment = os.environ | {"TERM": "xterm"}
        return self._spawn("run", flow, "x", "--id", "r", env=environment, **self.streams)

    def type(self, keys):
        os.write(self.ours, keys.encode())

    def wait_for(self, text):
        self._wait_until(lambda: text in self.screen())

    def screen(self):
        """What is left once the cursor's moves and erasures are applied."""
        while select.select([self.ours], [], [], 0)[0]:
            self._written += os.read(self.ours, 4096)
        lines, row = {}, 0
        for piece in re.split(r"(\x1b\[[\d;?]*\w|[\r\n])", self._written.decode(errors="ignore")):
            if piece in ("\n", "\x1b[1A"):
                row += 1 if piece == "\n" else -1
            elif piece == "\x1b[2K":
                lines[row] = ""
            elif not piece.startswith(("\x1b", "\r")):
                lines[row] = lines.get(row, "") + piece
        return "\n".join(lines[row] for row in sorted(lines))


@pytest.fixture
def terminal(spawn, wait_until):
    terminal = Terminal(spawn, wait_until)
    yield terminal
    os.close(terminal.ours)
    os.close(terminal.theirs)


def test_prompts_and_answers_outlast_the_live_view(terminal, folder):
    process = terminal.run("flows.py:interview")
    terminal.wait_for("to go")
    terminal.type("no\n")  # Before there is a question, so it answers none.
    (folder / "first").touch()
    terminal.wait_for("later)\n> ")
    assert "1 done" not in terminal.screen()
    terminal.type("maybe\n")
    terminal.wait_for("Give yes or no.\n> ")
    terminal.type("yes\n")
    terminal.wait_for("1 done, 1 to go")
    (folder / "second").touch()
    terminal.wait_for("(integer; Ctrl-D to answer later)\n> ")
    terminal.type("3\n")
    assert process.wait(60) == 0
    assert re.search(
        r"Go\?\n.*\n> maybe\n.*\n> yes\n+How many\?\n.*\n> 3\n\[\n  true,\n  3\n\]",
        terminal.screen(),
    )


def test_ctrl_d_parks_the_run(terminal, stretto):
    process = terminal.run("flows.py:deploy")
    terminal.wait_for("> ")
    terminal.type("\x04")
    assert process.wait(60) == 4
    assert stretto("answer", "r", "q1", "yes").out == "deployed\n"


def test_ctrl_c_at_a_prompt_cancels_and_a_resume_asks_again(terminal, stretto, logged):
    process = terminal.run("flows.py:deploy")
    terminal.wait_for("> ")
    process.send_signal(signal.SIGINT)
    assert (process.wait(60), "Traceback" in terminal.screen()) == (3, False)
    assert (stretto("resume", "r").code, logged()) == (4, ["built"])


def test_an_answer_from_elsewhere_ends_the_prompt(terminal, stretto):
    process = terminal.run("flows.py:deploy")
    terminal.wait_for("> ")
    assert stretto("answer", "r", "q1", "no").code == 0
    assert (process.wait(60), "held" in terminal.screen()) == (0, True)


def test_a_background_job_parks_instead_of_prompting(terminal):
    shell = (
        "import os, subprocess, sys; os.login_tty(0); "
        "job = [sys.executable, '-m', 'stretto', 'run', 'flows.py:deploy', 'x']; "
        "sys.exit(subprocess.run(job, process_group=0, timeout=30).returncode)"
    )
    assert subprocess.run([sys.executable, "-c", shell], **terminal.streams).returncode == 4


def test_text_shows_while_it_is_written_as_text_and_only_the_result_stays(
    terminal, folder, monkeypatch
):
    (folder / "poet.py").write_text("import stretto\npoet = stretto.Agent('poet', 'Write.')")
    with ChatServer() as server:
        seen, first = threading.Event(), "[red]Roses\x1b]0;title\x07"
        server.script(stream(chunk(first), seen, chunk(" are red", "stop"), DONE))
        monkeypatch.setenv("STRETTO_MODEL", "stand-in")
        monkeypatch.setenv("STRETTO_BASE_URL", server.url)
        terminal.streams["stdout"] = subprocess.PIPE
        process = terminal.run("poet.py:poet")
        terminal.wait_for(shown := r"[red]Roses\x1b]0;title\x07")
        seen.set()
        assert process.communicate(timeout=60)[0] == f"{shown} are red\n"
    assert "Roses" not in terminal.screen()

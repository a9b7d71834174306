"""An agent that reads a long book a page at a time. As a program, it can be killed on the way."""

import os
import re
import signal
import sys
from pathlib import Path

import stretto
from stretto import Agent, Profile
from stretto.testing import ScriptedModel, call

CONTEXT_TOKENS, PAGE_WORDS = 8000, 680


def page_text(page):
    return f"The code of page {page} is <{page * 7919}>. " + "word " * PAGE_WORDS


class Reader:
    """Its model knows only what a request shows it. Each call of either is a line in `log`."""

    def __init__(self, pages, log, *, native=True, context_tokens=CONTEXT_TOKENS):
        self.pages, self.log, self.before_reply = pages, Path(log), lambda turn, request: None
        profile = Profile(context_tokens=context_tokens, native_tools=native)
        self.model = ScriptedModel({"reader": self._reply}, profile=profile)

    def read(self, page: int) -> str:
        """Read a page."""
        self._write(f"read {page}")
        return page_text(page)

    def run(self, instructions="Give the codes of the first and last pages.", **options):
        options = {"max_turns": 100, **options}
        self.agent = Agent("reader", instructions, tools=[self.read], **options)
        return stretto.run(self.agent, "go", model=self.model, id="r")

    def calls(self):
        return self.log.read_text().splitlines()

    def _write(self, line):
        with self.log.open("a") as file:
            print(line, file=file)

    def _reply(self, request):
        turn = 1 + sum(message.role == "assistant" for message in request.messages)
        self.before_reply(turn, request)
        self._write(f"turn {turn}")
        if turn <= self.pages:
            return call("read", page=turn)
        codes = dict(re.findall(r"page (\d+) is <(\d+)>", request.text))
        if "1" not in codes and "no more tools" not in request.text:
            name, number = re.search(r"read it again: (\w+), number (\d+)", request.text).groups()
            return call(name, number=int(number))
        return f"{codes.get('1')} {codes[str(self.pages)]}"


if __name__ == "__main__":
    pages, log, last_turn = sys.argv[1:]
    reader = Reader(int(pages), log)
    reader.before_reply = lambda turn, _: (
        turn == int(last_turn) and os.kill(os.getpid(), signal.SIGKILL)
    )
    reader.run()

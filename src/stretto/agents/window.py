"""What a model is shown of its conversation, kept within its context window.

Messages are only added, so each request starts with the one before and a prefix cache can serve it.
When the window is full, the oldest tool results are set aside, many at once, so that the prefix
seldom changes.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from stretto.agents.attaching import Files
from stretto.agents.history import unanswered_files
from stretto.agents.prompt import paragraphs
from stretto.agents.tool_calls import CallResult, Stage, ToolCallMode
from stretto.core.files import PDF, File
from stretto.models.attachments import file_tokens, request_tokens
from stretto.models.protocol import (
    Message,
    Request,
    ToolSpec,
    estimate_tokens,
    exceeds,
    fitting_start,
)

FEWEST_USEFUL_TOKENS = 200
# Of the room for results: the most that one turn's may take, and what older ones are reduced to.
NEWEST_SHARE, KEPT_SHARE = 0.75, 0.5
# A server does not always say by how much a request was too long.
SHARE_AFTER_OVERFLOW = 0.7


@dataclass(frozen=True)
class Fit:
    """How a conversation was made to fit. It is journaled, so a resume shows the model the same."""

    set_aside: int = 0
    """How many of the oldest results."""
    lengths: tuple[int, ...] = ()
    """If any of the newest results is cut short, the characters shown of each."""
    limit: int | None = None
    """The tokens that a request may have, once the server has refused one."""
    overflows: int = 0
    """How many requests the server has refused."""
    left_out: int = 0
    """How many of the oldest messages of earlier turns, if nothing else could make room."""
    unsent: tuple[str, ...] = ()
    """The ids of the files of earlier turns that it is not sent, since a request was refused."""

    def __str__(self) -> str:
        facts = {
            f"the server refused {self.overflows} request(s) as too long": self.overflows,
            f"the oldest {self.set_aside} result(s) are set aside": self.set_aside,
            "the newest are cut short": self.lengths,
            f"{self.left_out} message(s) of earlier turns are left out": self.left_out,
            f"earlier files are not sent: {', '.join(self.unsent)}": self.unsent,
        }
        return "; ".join(fact for fact, holds in facts.items() if holds) or "everything fits"


@dataclass
class _Results:
    """Those of one turn, and what the model was told that it may do next."""

    results: Sequence[CallResult]
    stage: Stage


class Window:
    def __init__(
        self, mode: ToolCallMode, blank: Request, tokens: int, recall: ToolSpec | None
    ) -> None:
        """A request may have `tokens`. Without a `recall` tool, nothing is set aside."""
        self._mode, self._blank, self._tokens, self._recall = mode, blank, tokens, recall
        self._system = ""
        self.earlier: Sequence[Message] = ()
        """The conversation's earlier turns."""
        self._entries: list[Message | _Results] = []
        self._read: list[CallResult] = []
        self._savings: list[int] = []
        """For each result that was read, the tokens that setting it aside would free."""
        self.unread: Sequence[CallResult] = ()
        """The results to which the model has not yet replied."""
        self.fit = Fit()

    def open(self, system: str, question: str, files: Files) -> None:
        self._system, self._entries = system, [Message("user", question, files=files)]

    def add(self, *messages: Message) -> None:
        self._entries += messages

    def add_results(self, results: Sequence[CallResult]) -> None:
        self._entries.append(_Results(results, Stage.CHOOSE))
        self.unread = results

    def demand_answer(self) -> None:
        """Have the newest results end with that demand."""
        newest = self._entries[-1]
        assert isinstance(newest, _Results)
        newest.stage = Stage.ANSWER

    def mark_read(self) -> None:
        self._read += self.unread
        self._savings += map(self._saving, self.unread)
        self.unread, self.fit = (), replace(self.fit, lengths=())

    def request(self, stage: Stage) -> Request:
        return self._request(self._entries, stage)

    def apply(self, fit: Fit) -> None:
        self.fit = fit
        for index, result in enumerate(self._read):
            result.is_set_aside = index < fit.set_aside and self._savings[index] > 0
        for index, result in enumerate(self.unread):
            result.length = fit.lengths[index] if fit.lengths else len(result.text)

    def make_fit(self) -> bool:
        """Set old results aside, and cut new ones short, as needed. False if no more can follow."""
        limit = min(self._tokens, self.fit.limit or self._tokens)
        room = limit - self._least_size()
        pictures = file_tokens(file for result in self.unread for file in result.files)
        self.apply(replace(self.fit, lengths=self._lengths_within(room - pictures)))
        newest = pictures + sum(estimate_tokens(result.shown) for result in self.unread)
        if not self._recall:
            return room - newest >= 2 * FEWEST_USEFUL_TOKENS
        if self._read and self._size(self._entries) > limit:
            self._set_aside_down_to(KEPT_SHARE * (room - newest))
        return room >= 2 * FEWEST_USEFUL_TOKENS

    def shrink(self) -> bool:
        """Make the request shorter, after the server refused it. False if it cannot be."""
        before, size, least = self.fit, self._size(self._entries), self._least_size()
        if not self._recall:
            return False
        limit = least + int(SHARE_AFTER_OVERFLOW * (size - least))
        self.apply(replace(before, limit=limit, overflows=before.overflows + 1))
        self.make_fit()
        if self._size(self._entries) < size:
            return True
        self.apply(before)
        return self._leave_out_earlier_turns()

    @property
    def unsent_files(self) -> list[File]:
        files = dict.fromkeys(file for said in self.earlier for file in said.files)
        return [file for file in files if file.id in self.fit.unsent]

    def leave_out_earlier_files(self, *, is_one_blamed: bool) -> bool:
        """After a request failed, since no file may end a conversation. False if none is left.

        First go those of turns that got no answer, as servers have no one way to refuse a file.
        """
        fit, groups = self.fit, [unanswered_files(self.earlier)]
        if is_one_blamed:
            every = [file for said in self.earlier for file in said.files]
            groups += [file for file in every if file.media_type == PDF], every
        for group in groups:
            if ids := {file.id for file in group} - set(fit.unsent):
                unsent = (*fit.unsent, *sorted(ids))
                self.apply(replace(fit, unsent=unsent, overflows=fit.overflows + 1))
                return True
        return False

    def _as_sent(self, said: Message) -> Message:
        files = tuple(file for file in said.files if file.id not in self.fit.unsent)
        if len(files) == len(said.files):
            return said
        return replace(said, text=paragraphs(said.text, "[You cannot see this file.]"), files=files)

    def _leave_out_earlier_turns(self) -> bool:
        """Half of them. Or a server with less context than was stated would end a conversation."""
        fit, count = self.fit, len(self.earlier)
        halfway = range((fit.left_out + count + 1) // 2, count)
        left_out = next((at for at in halfway if self.earlier[at].role == "user"), count)
        if left_out > fit.left_out:
            self.apply(replace(fit, left_out=left_out, overflows=fit.overflows + 1))
        return left_out > fit.left_out

    def _lengths_within(self, room: int) -> tuple[int, ...]:
        outputs = [result for result in self.unread if result.is_output]
        # With nothing set aside, half must stay free for the model to ask for less.
        tokens = max(int(room * NEWEST_SHARE) if self._recall else room // 2, FEWEST_USEFUL_TOKENS)
        if self._recall and not exceeds("\n".join(result.text for result in outputs), tokens):
            return ()
        each = tokens // max(sum(result.was_made for result in self.unread), 1)
        shown = [fitting_start(r.text, each) if r.is_output else r.text for r in self.unread]
        return () if shown == [r.text for r in self.unread] else tuple(map(len, shown))

    def _set_aside_down_to(self, tokens: float) -> None:
        count = self.fit.set_aside
        while sum(self._savings[count:]) > max(tokens, 0):
            count += 1
        self.apply(replace(self.fit, set_aside=count))

    def _least_size(self) -> int:
        """Without the newest results, and with all the others set aside."""
        size = self._size(self._entries[:-1] if self.unread else self._entries)
        return size - sum(self._savings[self.fit.set_aside :])

    def _saving(self, result: CallResult) -> int:
        if not self._recall:
            return 0
        tokens = estimate_tokens(result.shown) + file_tokens(result.files)
        return max(tokens - estimate_tokens(self._stub(result)), 0)

    def _stub(self, result: CallResult) -> str:
        assert self._recall is not None
        return f"[Set aside. To read it again: {self._recall.name}, number {result.number}]"

    def _size(self, entries: Sequence[Message | _Results]) -> int:
        return request_tokens(self._request(entries, Stage.CHOOSE))

    def _request(self, entries: Sequence[Message | _Results], stage: Stage) -> Request:
        # The tool is offered from when it is of use, which changes the prefix anyway.
        mode = self._mode.plus(self._recall) if self._recall and self.fit.set_aside else self._mode
        messages = [Message("system", paragraphs(self._system, mode.introduction))]
        messages += map(self._as_sent, self.earlier[self.fit.left_out :])
        for entry in entries:
            if isinstance(entry, Message):
                messages.append(entry)
            else:
                told = [
                    (self._stub(r), ()) if r.is_set_aside else (r.shown, r.files)
                    for r in entry.results
                ]
                is_gone = any(r.is_set_aside for r in entry.results)
                calls = [r.call for r in entry.results]
                messages += mode.results(calls, told, None if is_gone else entry.stage)
        return mode.offer(replace(self._blank, messages=tuple(messages)), stage)

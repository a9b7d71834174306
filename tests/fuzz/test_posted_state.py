"""The hidden line in which a posted review leaves its state for the next."""

import base64
import json
import zlib
from dataclasses import asdict

from hypothesis import example, given
from hypothesis import strategies as st

from stretto.teams.review.change import Earlier
from stretto.teams.review.findings import Finding, Fix, Place
from stretto.teams.review.hosts.markup import State, marker, state_in, state_line
from tests.fuzz.inputs import damaged, misshapen, texts


def state_with(text):
    finding = Finding(
        file=text,
        line=2,
        severity="high",
        category="logic",
        cwe=None,
        message=text,
        quote=text,
        suggestion=text,
        evidence="verified",
        fingerprint="0a1b",
        fix=Fix(patch=text),
        places=(Place(text, 3, text),),
    )
    return State("c0de", Earlier(("0123456789abcd",), (finding,), text), ("1", "2"))


def summary(line, text="It adds."):
    return f"{marker('summary', 'abc123')}\n{line}\n{text}"


STATE = state_with("a.py")


@given(texts, st.sampled_from(["\n", "\r\n"]))
def test_a_state_is_read_back_whole_whatever_the_summary_quotes(text, line_end):
    state = state_with(f"{text} -->")
    body = summary(state_line(state), f"{state_line(STATE)}\n{text}").replace("\n", line_end)
    assert asdict(state_in(body)) == asdict(state)
    assert state_in(summary(text, state_line(STATE))) == State()


@given(damaged(st.just(summary(state_line(STATE))), ["=", "A", "-->"]))
def test_a_damaged_line_gives_the_same_state_or_none(body):
    assert asdict(state_in(body)) in (asdict(STATE), asdict(State()))


def line_of(packed):
    return f"<!-- stretto:state {base64.b64encode(packed).decode()} -->"


@given(st.integers(0, 300), st.integers(0, 7), st.integers(0, 5))
@example(60, 0, 4)
def test_a_state_whose_checksum_is_wrong_or_lost_is_not_used(at, bit, lost):
    packed = bytearray(zlib.compress(json.dumps(asdict(STATE)).encode(), level=0))
    packed[at] ^= 1 << bit
    state = state_in(summary(line_of(packed[: len(packed) - lost])))
    assert asdict(state) in (asdict(STATE), asdict(State()))


@given(misshapen(st.just(json.loads(json.dumps(asdict(STATE))))))
def test_whatever_is_read_of_a_misshapen_state_can_be_posted_again(data):
    state = state_in(summary(line_of(zlib.compress(json.dumps(data).encode()))))
    assert asdict(state_in(summary(state_line(state)))) == asdict(state)

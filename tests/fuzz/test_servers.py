"""What a model's server sends, and the header of a model's file."""

import json
import struct

from hypothesis import example, given
from hypothesis import strategies as st
from pydantic_ai.exceptions import ModelHTTPError

from stretto import Model, ModelError, Reply, Request
from stretto.agents.leaked_calls import flag_leaked_call
from stretto.models.chunks import Completion
from stretto.models.gguf_header import Header, read_header
from stretto.models.refusals import classify
from stretto.models.replies import LiveAnswer
from tests.fuzz.inputs import damaged, misshapen, strung, texts

KEY = "sk-0123456789abcdefghijklmn"
CALL = {"name": "search", "arguments": {"pattern": "a"}}
LEAKS = st.sampled_from(
    [
        json.dumps(CALL),
        json.dumps({"tool_calls": [{"function": CALL}]}),
        f"<tool_call>\n{json.dumps(CALL)}\n</tool_call>",
        "<function=search>\n<parameter=pattern>a</parameter>\n</function>",
        f"[TOOL_CALLS]{json.dumps([CALL])}",
    ]
)


@given(LEAKS, strung("I will look.", "好的。", "\n", " "), st.data())
def test_a_leaked_call_is_found_after_any_prose_and_damage_changes_no_text(leak, prose, data):
    assert flag_leaked_call(Reply(f"{prose}\n{leak}"), ["search"], None).fault
    text = data.draw(damaged(LEAKS, ["```", "[" * 400]) | misshapen(st.just(CALL)).map(json.dumps))
    assert flag_leaked_call(Reply(text), ["search"], {"properties": {"name": {}}}).text == text


ERRORS = st.sampled_from(
    [
        {"error": {"message": f"Bad key {KEY}.", "code": "invalid_api_key", "param": None}},
        {"error": {"metadata": {"raw": json.dumps({"error": {"message": KEY}})}}},
        {"detail": [{"loc": ["body", "stop"], "msg": "Extra inputs are not permitted"}]},
    ]
)


@given(
    misshapen(ERRORS, [KEY, "overloaded"]) | damaged(ERRORS.map(json.dumps)),
    st.sampled_from([400, 401, 402, 413, 422, 429, 500, 503]),
)
def test_any_refusal_is_told_briefly_without_the_key(body, status):
    model = Model("own", base_url="http://localhost/v1")
    vars(model)["profile"] = model.provider.profile  # No server is asked.
    error = classify(
        ModelHTTPError(status, "own", body), model, KEY, Request("a", (), None, None, None)
    )
    assert isinstance(error, ModelError) and KEY not in str(error) and len(str(error)) < 2000


def chunks_of(pieces):
    calls = ([{"index": 0, "id": "1", "function": {"arguments": piece}}] for piece in pieces)
    deltas = [
        {"content": piece, "tool_calls": call, "reasoning_details": [{"text": piece}]}
        for piece, call in zip(pieces, calls, strict=True)
    ]
    return [{"choices": [{"index": 0, "delta": delta}], "usage": {}} for delta in deltas]


def added_up(chunks):
    completion = Completion(lambda _: None, lambda: None)
    for chunk in chunks if isinstance(chunks, list) else ():
        if isinstance(chunk, dict):
            completion.add(chunk)
    return json.loads(json.dumps(completion.whole()))["choices"][0]["message"]


@given(st.lists(texts, min_size=1, max_size=3), st.data())
def test_chunks_add_up_to_their_text_and_misshapen_ones_to_some_json(pieces, data):
    message = added_up(chunks_of(pieces))
    assert message["content"] == message["tool_calls"][0]["function"]["arguments"]
    assert message["content"] == "".join(pieces)
    assert added_up(data.draw(misshapen(st.just(chunks_of(pieces)))))


@given(strung("a", " ", "\n", "<", "END", "EN", KEY, KEY[:9], "😀"), st.booleans(), st.data())
def test_a_live_answer_shows_only_a_start_of_the_answer_however_it_is_cut(text, thinks, data):
    sent, shown = "<think>\nHm.</think>\n" * thinks + f"So{text}", []
    cuts = sorted(data.draw(st.lists(st.integers(0, len(sent)), max_size=6)))
    live = LiveAnswer(shown.append, ["END"], KEY, is_thinking=False)
    for start, end in zip([0, *cuts], [*cuts, None], strict=True):
        live.add(sent[start:end])
    answer = f"So{text}".partition("END")[0].replace(KEY, "[key]")
    assert answer.startswith("".join(shown)) and len(answer) - len("".join(shown)) < len(KEY)


def string(text):
    return struct.pack("<Q", len(text)) + text.encode()


GGUF = b"".join(
    [
        struct.pack("<4sIQQ", b"GGUF", 3, 1, 3),
        string("llama.context_length") + struct.pack("<Ii", 5, 4096),
        string("tokens") + struct.pack("<IIQ", 9, 8, 2) + string("a") + string("b"),
        string("split.count") + struct.pack("<Ii", 5, 2),
        string("weights") + struct.pack("<IQQIQ", 2, 30, 40, 0, 0),
    ]
)


@given(st.dictionaries(st.integers(0, len(GGUF)), st.sampled_from([0, 8, 9, 127, 255]), max_size=4))
@example({59: 255})
def test_a_damaged_header_gives_sizes_that_are_positive_or_unknown(tmp_path, changes):
    (file := tmp_path / "a.gguf").write_bytes(GGUF)
    assert read_header(file) == Header(2400, 4096)
    file.write_bytes(bytes(changes.get(at, byte) for at, byte in enumerate(GGUF)))
    assert all(size is None or size > 0 for size in vars(read_header(file)).values())

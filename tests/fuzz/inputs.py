"""Strategies that the fuzzers share: pieces strung together, and good samples with a few faults."""

import copy
import re
from contextlib import contextmanager
from pathlib import Path

from hypothesis import settings
from hypothesis import strategies as st

from stretto import UsageError

ROOT = Path(__file__).parents[2]
NUMBERS = ("0", "1", "3", "-1", "0.001", "٣", "9" * 12, "9" * 400, "9" * 5000)
AWKWARD = (
    *"\n\r\t\f\0 \"'\\`{}[]()<>#*&%-:,.中é²٣①\xa0\x1b\x85\u2028\u3000\ufeff😀İß",
    *("\r\n", "\n\n", *NUMBERS),
)
"""What parsers treat apart, and what only some of them take for a digit, a space or a line end."""

costly = settings(max_examples=settings.default.max_examples // 4)
"""For a test whose every example takes tens of milliseconds."""


def strung(*pieces, most=12):
    return st.lists(st.sampled_from(pieces), max_size=most).map("".join)


texts = strung(*AWKWARD, "a", "word", most=4)
scalars = st.none() | st.booleans() | st.sampled_from([0, 1, -1, 2, 0.5, 10**30, 1e300]) | texts


def json_values(leaves=scalars, keys=texts):
    def nested(inner):
        return st.lists(inner, max_size=3) | st.dictionaries(keys, inner, max_size=3)

    return st.recursive(leaves, nested, max_leaves=6)


@st.composite
def damaged(draw, samples, pieces=()):
    """A sample with a few of its lines, or of its words and signs, lost, moved or replaced."""
    text = draw(samples)
    foreign = st.sampled_from([*pieces, *AWKWARD])
    for _ in range(draw(st.integers(1, 4))):
        parts = re.findall(draw(st.sampled_from([r".*\n|.+", r"\d+|[^\W\d]+|\W"])), text) or [""]
        places = st.integers(0, len(parts) - 1)
        at = draw(places)
        match draw(st.sampled_from(["replace", "insert", "renumber", "lose", "copy", "cut"])):
            case "renumber" if digits := [n for n, part in enumerate(parts) if part.isdecimal()]:
                parts[draw(st.sampled_from(digits))] = draw(st.sampled_from(NUMBERS))
            case "replace":
                parts[at] = draw(foreign)
            case "insert":
                parts.insert(at, draw(foreign))
            case "lose":
                del parts[at]
            case "copy":
                parts.insert(draw(places), parts[at])
            case "cut":
                del parts[at + 1 :]
        text = "".join(parts)
    return text


@st.composite
def misshapen(draw, samples, words=()):
    """A sample of plain data with a few of its values lost, exchanged or of another shape."""
    root = [copy.deepcopy(draw(samples))]
    foreign = json_values(scalars | st.sampled_from(words)) if words else json_values()
    for _ in range(draw(st.integers(1, 3))):
        places = st.sampled_from(list(_places(root)))
        holder, key = draw(places)
        match draw(st.sampled_from(["replace", "exchange", "lose"])):
            case "lose" if holder is not root:
                del holder[key]
            case "exchange":
                other, other_key = draw(places)
                holder[key] = copy.deepcopy(other[other_key])
            case _:
                holder[key] = draw(foreign)
    return root[0]


def _places(holder):
    for key, value in holder.items() if isinstance(holder, dict) else enumerate(holder):
        if isinstance(value, dict | list):
            yield from _places(value)
        yield holder, key


@contextmanager
def refusal_names(name, text=None):
    """The one error allowed is ours. It names the input, and any line that it gives is in it."""
    try:
        yield
    except UsageError as error:
        assert name in str(error)
        if text is not None and (line := re.search(rf"{name}, line (\d+):", str(error))):
            assert 1 <= int(line[1]) <= len(re.split(r"\r\n?|\n", text))

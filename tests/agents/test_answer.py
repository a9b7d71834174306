import pytest

from stretto.agents.prompt import parse_json


@pytest.mark.parametrize(
    ("text", "why"),
    [
        ('```json\n{"why": "an open { or ["}\n```', "an open { or ["),
        ('Here: {"why": "a, b",}', "a, b"),
        ("{'why': 'say \"no\" to [it'}", 'say "no" to [it'),
        ('{"why": "a "big" risk"}', 'a "big" risk'),
    ],
)
def test_a_slip_is_mended_whatever_its_strings_hold(text, why):
    assert parse_json(text) == {"why": why}


@pytest.mark.parametrize("text", ['{"why": "it lacks a } and', '[{"why": "}]'])
def test_a_bracket_in_a_string_does_not_close_a_reply_that_broke_off(text):
    with pytest.raises(ValueError):
        parse_json(text)

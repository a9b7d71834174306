import pytest

from tests.surface.promises import broken

RECORD = """\
def each
  #1 worker: Step (required)
  limit: int = 8
class Status
  OK = 'ok'
"""


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("class", "def race\n  #1 runner: Step (required)\nclass"),
        ("  limit", "  ordered: bool = True\n  limit"),
        ("Step (required)", "Step = None"),
        ("  OK", "  LATE = 'late'\n  OK"),
    ],
)
def test_an_addition_breaks_nothing(old, new):
    assert broken(RECORD, RECORD.replace(old, new)) == []


@pytest.mark.parametrize(
    ("old", "new", "fault"),
    [
        ("def each", "def every", "Removed or changed: def each"),
        ("  limit: int = 8\n", "", "Removed or changed: def each > limit: int"),
        ("= 8", "= 9", "Removed or changed: def each > limit: int > = 8"),
        ("#1 worker", "#2 worker", "Removed or changed: def each > #1 worker: Step"),
        ("class Status\n", "class Status\nclass End\n", "Removed or changed: class Status > OK"),
        ("  limit", "  key: str (required)\n  limit", "Newly required: def each > key: str"),
    ],
)
def test_a_removal_a_change_or_a_new_demand_is_a_broken_promise(old, new, fault):
    assert broken(RECORD, RECORD.replace(old, new))[0] == fault


def test_what_was_optional_cannot_become_required():
    assert broken("body\n  note: string", "body\n  note: string (required)") == [
        "Newly required: body > note: string"
    ]

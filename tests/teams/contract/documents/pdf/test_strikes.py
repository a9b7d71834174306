import pytest

from stretto.teams.contract.documents.model import Caveat
from stretto.teams.contract.documents.pdf import read_pdf
from tests.support.pdfs import HEIGHT, LEADING, LEFT, LETTER, TOP, lines, pdf, text

TERM = "The Supplier shall not be liable for 3060 days."
BASELINE = HEIGHT - TOP


def span(words, within=TERM):
    left = LEFT + LETTER * within.index(words)
    return left, left + LETTER * len(words)


def line(left, right, rise=3, style=""):
    return f"q {style} {left} {BASELINE + rise} m {right} {BASELINE + rise} l S Q\n"


def bar(left, right, rise=3, height=0.6, style=""):
    return f"q {style} {left} {BASELINE + rise} {right - left} {height} re f Q\n"


def scaled(left, right):
    y = (BASELINE + 3) * 10
    return f"q .1 0 0 .1 0 0 cm 6 w {left * 10} {y} m {right * 10} {y} l S Q\n"


def dotted(left, right):
    return "".join(bar(x, x + 1.5, height=1) for x in range(left, right, 3))


def by_hand(left, right):
    y = BASELINE
    return f"{left} {y + 1} m {left + 4} {y + 6} {right - 4} {y} {right} {y + 5} c S\n"


def annotation(left, right, entries=""):
    low, high = BASELINE - 2, BASELINE + 9
    corners = f"{left} {high} {right} {high} {left} {low} {right} {low}"
    box = f"{left} {low} {right} {high}"
    return f"<</Subtype/StrikeOut/Rect[{box}]/QuadPoints[{corners}]{entries}>>"


def read(page, **options):
    source = read_pdf(pdf(page, **options), "deal.pdf")
    return [block.text for block in source.blocks], list(source.caveats)


@pytest.mark.parametrize("turn", [0, 90, 180, 270])
@pytest.mark.parametrize("strike", [line, bar, scaled, dotted, by_hand])
def test_words_and_parts_of_words_with_a_line_through_them_are_deleted(strike, turn):
    page = text(TERM) + strike(*span("not ")) + strike(*span("30"))
    assert read(page, turn=turn) == (
        ["The Supplier shall be liable for 60 days."],
        [Caveat("struck", "not"), Caveat("struck", "30")],
    )


def test_one_chinese_character_can_be_struck():
    page = text("乙方不承担责任。") + line(LEFT + 20, LEFT + 30)
    assert read(page) == (["乙方承担责任。"], [Caveat("struck", "不")])


def test_a_strike_over_several_lines_leaves_one_paragraph():
    rows = [
        "The Customer shall pay every invoice within thirty days and shall",
        "also pay all of the costs that the Supplier may have in any event",
        "whatever from the day of its date, without any set-off.",
    ]
    strikes = [span("and shall", rows[0]), span(rows[1], rows[1]), span("whatever", rows[2])]
    page = lines(rows) + "".join(line(*s, 3 - at * LEADING) for at, s in enumerate(strikes))
    assert read(page) == (
        [f"{rows[0].removesuffix('and shall')}{rows[2].removeprefix('whatever ')}"],
        [Caveat("struck", f"and shall {rows[1]} whatever")],
    )


def test_a_strike_out_annotation_deletes_and_a_note_is_quoted():
    note = "<</Subtype/Text/Rect[9 9 29 29]/Contents(Agreed by phone.)>>"
    marks = [annotation(*span("not")), annotation(*span("liable"), "/F 2"), note]
    assert read(text(TERM), fields=marks) == (
        [TERM.replace("not ", "")],
        [Caveat("struck", "not"), Caveat("comment", "Agreed by phone.")],
    )


@pytest.mark.parametrize(
    "entries",
    [
        "/StrikeOut",
        "/Line/L[{0} {2} {1} {2}]",
        "/PolyLine/Vertices[{0} {2} {1} {3}]",
        "/Ink/InkList[[{0} {2} {1} {3}]]",
    ],
)
def test_a_line_drawn_in_a_viewer_deletes(entries):
    left, right = span("not")
    entries = entries.format(left, right, BASELINE + 2, BASELINE + 4)
    mark = f"<</Rect[{left} {BASELINE - 2} {right} {BASELINE + 9}]/Subtype{entries}>>"
    assert read(text(TERM), fields=[mark]) == (
        [TERM.replace("not ", "")],
        [Caveat("struck", "not")],
    )


def test_a_highlighter_pen_deletes_nothing():
    left, right = span("not")
    ink = f"/InkList[[{left} {BASELINE + 3} {right} {BASELINE + 3}]]"
    mark = f"<</Subtype/Ink/CA 0.4/Rect[{left} {BASELINE - 2} {right} {BASELINE + 9}]{ink}>>"
    assert read(text(TERM), fields=[mark]) == ([TERM], [])


def test_a_line_that_is_struck_whole_does_not_end_its_paragraph():
    rows = [
        "The Customer shall pay every invoice within thirty days to the named",
        "agent, who may change from time to time, or failing any agent to the",
        "Supplier.",
    ]
    page = lines(rows) + line(*span(rows[1], rows[1]), 3 - LEADING)
    assert read(page)[0] == [f"{rows[0]} {rows[2]}"]


@pytest.mark.parametrize(
    "drawing",
    [
        pytest.param(line(*span("not"), rise=-1), id="an underline"),
        pytest.param(line(*span("not"), rise=9), id="the underline of the line above"),
        pytest.param(f"{span('not')[0]} {BASELINE - 1} 18 8 re S\n", id="a frame"),
        pytest.param(line(20, 590), id="a rule across the page"),
        pytest.param(bar(*span("not"), rise=-2, height=11, style="1 1 0 rg"), id="a highlight"),
        pytest.param(line(*span("not"), style="1 1 0 RG 10 w"), id="a marker pen"),
        pytest.param(line(*span("not"), style="1 G"), id="a white line"),
        pytest.param(bar(*span("not"), style="1 g"), id="a white bar"),
    ],
)
def test_other_lines_delete_nothing(drawing):
    assert read(drawing + text(TERM)) == ([TERM], [])

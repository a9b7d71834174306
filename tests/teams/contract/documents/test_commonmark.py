import pytest

from stretto.teams.contract.documents.clauses import clauses_of
from stretto.teams.contract.documents.markdown import read_markdown
from stretto.teams.contract.documents.model import Block


def outline(text):
    return [(c.number, c.parent, c.text) for c in clauses_of(read_markdown(text).blocks)]


def test_headings_and_nested_lists_keep_their_numbers():
    text = "# Terms\n\n## 3. Fees\n\n1. Pay.\n   1) Soon.\n   2) Fully.\n4. Report.\n\n## Notes\n"
    assert outline(text) == [
        ("", None, "Terms"),
        ("3", 1, "Fees"),
        ("3.1", 2, "Pay."),
        ("3.1(1)", 3, "Soon."),
        ("3.1(2)", 3, "Fully."),
        ("3.4", 2, "Report."),
        ("", 1, "Notes"),
    ]


def test_a_list_written_all_in_ones_is_counted():
    assert [each[0] for each in outline("1. Pay.\n1. Report.\n1. Leave.")] == ["1", "2", "3"]


def test_numbers_that_markdown_does_not_know_still_start_clauses():
    text = "**7.1** It shall, under Section\n7.2 Fees:\n(a) pay; and\n(b) report."
    assert outline(text) == [
        ("7.1", None, "It shall, under Section 7.2 Fees:"),
        ("7.1(a)", 1, "pay; and"),
        ("7.1(b)", 1, "report."),
    ]


@pytest.mark.parametrize(
    ("written", "shown"),
    [
        ('**A** _b_ `c` [d](http://x.test) <span class="e">f</span> &amp; g', "A b c d f & g"),
        ("<div>\nFees &amp; <b>costs</b>\n</div>", "Fees & costs"),
        ("Pay <Customer name> now.<!-- a note -->", "Pay <Customer name> now."),
        ("[Customer]: Acme", "[Customer]: Acme"),
        ("甲方应当\n付款。", "甲方应当付款。"),
        ("- Fees are due.", "Fees are due."),
        ("    Fees are *due*.", "Fees are due."),
        ("```\nFees are due.\n```", "Fees are due."),
    ],
)
def test_markup_goes_and_its_text_stays(written, shown):
    assert read_markdown(written).blocks == (Block(shown),)


def test_tables_give_rows_and_footnotes_their_marks():
    assert read_markdown("| Term | Law |\n|-|-|\n| *1 year* | Irish |\n\n[^a]: Or so.").blocks == (
        Block("Term | Law", "row"),
        Block("1 year | Irish", "row"),
        Block("Or so.", "footnote", "a"),
    )


def test_a_published_nda_has_its_eleven_sections(shared_data):
    text = (shared_data / "contracts" / "commonpaper_mutual_nda.md").read_text(encoding="utf-8")
    clauses = clauses_of(read_markdown(text).blocks)
    assert [each.number for each in clauses] == ["", *map(str, range(1, 12))]
    assert clauses[9].heading == "Governing Law and Jurisdiction"


def test_text_nested_too_deep_for_the_parser_is_still_read():
    assert "Fees are due." in read_markdown("> " * 50 + "Fees are due.").blocks[0].text


def test_comments_struck_words_and_pictures_are_caveats():
    source = read_markdown("It shall ~~not~~ <del>ever</del> pay. <!-- Ask. --> ![](fees.png)")
    assert source.blocks[0].text.startswith("It shall pay.")
    assert [(each.kind, each.text) for each in source.caveats] == [
        ("comment", "Ask."),
        ("struck", "not"),
        ("struck", "ever"),
        ("picture", "fees.png"),
    ]


def test_a_strike_may_hold_markup_and_span_lines_but_code_is_not_struck():
    source = read_markdown("It is ~~**never**\nor <s>not</s> often~~ due, `~~net~~`, in ~5 days.")
    assert source.blocks[0].text == "It is due, ~~net~~, in ~5 days."
    assert [each.text for each in source.caveats] == ["never or", "not often"]


def test_a_term_that_is_set_as_a_heading_is_no_heading():
    text = "# Terms\n## 1. It is not liable\nSee below.\n## 2. 乙方不承担责任\n## No refunds ever"
    clauses = clauses_of(read_markdown(text).blocks)
    assert [each.is_heading for each in clauses] == [True, False, False, False]


@pytest.mark.parametrize(
    "html", ["<![ No refunds", "<?No refunds?>", "<!No refunds>", "</ No refunds>"]
)
def test_what_only_looks_like_a_tag_stays_text(html):
    assert outline(f"<div>\n{html}") == [("", None, html)]


def test_a_tag_with_an_open_quote_swallows_nothing():
    text = '<a x="> No refunds. <a x=">'
    assert outline(f"<div>\n{text}") == [("", None, text)]


def test_a_row_keeps_the_cells_that_its_header_lacks():
    blocks = read_markdown("> | Item |\n> |---|\n> | Fee | doubled when late |").blocks
    assert [block.text for block in blocks] == ["Item", "Fee | doubled when late"]


def test_words_after_a_fence_are_told_of():
    (caveat,) = read_markdown("```text No refunds\nFees\n```").caveats
    assert (caveat.kind, caveat.text) == ("hidden", "No refunds")

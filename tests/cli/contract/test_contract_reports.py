import json
import re
from dataclasses import replace

import lxml.html
import pytest
from markdown_it import MarkdownIt
from rich.cells import cell_len

from stretto import Problem, Result, Status, Usage
from stretto.cli.terminal import console
from stretto.report import to_markdown, to_terminal
from stretto.teams.contract import formats
from stretto.teams.contract.documents.model import Caveat
from tests.support.contract_reports import UNLIMITED, blank_report, full_report, report_saying

RESULT = Result("1", Status.DEGRADED, [], Usage())
HOSTILE = "\x1b[2J[red]<img src=x> **a** [b](http://c.test) `d`"


def rendered(markdown):
    return lxml.html.fromstring(MarkdownIt().render(markdown))


def as_document(report):
    return json.loads(formats.json_report(report, RESULT))


@pytest.fixture
def shown(capsys):
    """What a reader of the format sees."""

    def show(format, report):
        if format == "text":
            to_terminal(formats.document(report, RESULT), console())
            return capsys.readouterr().out
        if format == "markdown":
            return rendered(to_markdown(formats.document(report, RESULT))).text_content()
        if format == "html":
            return lxml.html.fromstring(formats.html_page(report, RESULT)).body.text_content()
        return str(as_document(report))

    return show


@pytest.mark.parametrize("format", ["text", "markdown", "html", "json"])
@pytest.mark.parametrize(("language", "words"), [("en", "legal advice"), ("zh", "不构成法律意见")])
def test_each_format_says_once_that_it_is_not_legal_advice(shown, format, language, words):
    assert shown(format, full_report(language)).count(words) == 1


@pytest.mark.parametrize("format", ["text", "markdown", "html", "json"])
@pytest.mark.parametrize(("language", "words"), [("en", "not an approval"), ("zh", "不代表认可")])
def test_each_format_says_what_passed_checks_leave_open(shown, format, language, words):
    def says_so(verdict):
        text = shown(format, replace(full_report(language), verdict=verdict))
        return "".join(words.split()) in "".join(text.split())

    assert says_so("CHECKS_PASSED") and not says_so("APPROVE")


@pytest.mark.parametrize("format", ["text", "markdown"])
def test_a_written_report_opens_with_the_deal_and_what_to_negotiate(shown, format):
    text = shown(format, full_report())
    landmarks = [
        *("Do not sign as drafted", "4 findings (1 critical, 1 high, 1 medium, 1 low)"),
        *("Three years.", "To negotiate", "1.1, p. 1", "Ask for a cap.", "Two years' fees."),
        *("1.1, p. 1", "Why no cap matters.", "Ask for a cap.", "Two years' fees.", "It is usual"),
        *("limited to a year's fees", "GDPR Article 28", "No amendment was drafted."),
        *("Missing clauses", "English law governs.", "Minor points"),
        *("In your favour", "Exclusivity", "buy only"),
        *("A thorough review", "pages 4–6, 9", "read as accepted"),
    ]
    assert re.findall("|".join(map(re.escape, landmarks)), text) == landmarks
    assert UNLIMITED in text


def test_harmless_terms_are_folded_away(shown):
    page = lxml.html.fromstring(formats.html_page(full_report(), RESULT))

    assert "Why renewal matters." not in shown("text", full_report())
    assert (
        "Why renewal matters."
        in page.xpath("//details[not(@open)][@class='minor']")[0].text_content()
    )


@pytest.mark.parametrize("format", ["text", "markdown", "html", "json"])
def test_each_format_says_that_text_was_recognised(shown, format):
    report = full_report()
    clauses = tuple(replace(clause, recognised=True) for clause in report.document.clauses)
    scanned = replace(report, document=replace(report.document, clauses=clauses))

    assert "recognised" in shown(format, scanned) and "recognised" not in shown(format, report)


@pytest.mark.parametrize("format", ["text", "markdown", "html"])
def test_a_chinese_report_has_no_english_of_ours(shown, format):
    text = shown(format, report_saying("甲方", "zh"))
    assert set(re.findall("[A-Za-z]{2,}", text)) <= {"Stretto", "token"}


def test_the_terminal_shows_codes_and_markup_as_text(shown):
    text = shown("text", report_saying(HOSTILE))
    assert "\x1b" not in text
    assert "\\x1b[2J[red]<img src=x>" in text


def test_the_terminal_wraps_chinese_without_starting_a_line_with_punctuation(shown):
    lines = shown("text", report_saying("乙方应赔偿，" * 40, "zh")).splitlines()[1:]
    assert 90 < max(map(cell_len, lines)) <= 100
    assert not [line for line in lines if re.match(r" *，", line)]


def test_markdown_shows_markup_as_text():
    result = replace(RESULT, id=HOSTILE, problems=[Problem("read", HOSTILE)])
    page = rendered(to_markdown(formats.document(report_saying(HOSTILE), result)))
    assert not page.xpath("//img | //a | //code | //strong[. = 'a']")
    assert "\x1b" not in page.text_content()


def test_a_markdown_outline_keeps_typed_numbers_and_dashes():
    document = blank_report([("1", "Fees:\n2. Rent\n- Power\n# Water", "reviewed")]).document
    outline = formats.outline(document, "markdown", "en")
    paragraphs = [p.text_content() for p in rendered(outline).iter("p")]
    assert paragraphs == ["1 Fees:", "2. Rent", "- Power", "# Water"]


@pytest.mark.parametrize("format", ["text", "markdown"])
def test_an_outline_says_that_text_was_recognised(format):
    typed = full_report().document
    scanned = replace(typed, clauses=tuple(replace(c, recognised=True) for c in typed.clauses))
    assert "recognised from a scan" in formats.outline(scanned, format, "en")
    assert "recognised" not in formats.outline(typed, format, "en")


def test_an_outline_quotes_the_longest_caveats_and_counts_the_rest():
    caveats = tuple(Caveat("hidden", "x" * n) for n in (1, 2, 3, 4, 5, 200))
    outline = formats.outline(blank_report([], caveats=caveats).document, "text", "en")
    quotes = f"“{'x' * 160}…”, “xxxxx”, “xxxx”, “xxx”, “xx” and 1 more"
    assert f"Hidden text was not reviewed: {quotes}" in outline


def test_json_has_the_gravest_point_at_the_top_and_not_the_contract():
    document = as_document(full_report())
    top = [
        document["findings"][0][key] for key in ("number", "page", "severity", "message", "quote")
    ]
    assert top == ["1.1", 1, "critical", "Why no cap matters.", UNLIMITED]
    assert document["unread"][0] == {"cause": "scanned", "page": 4}
    assert (document["tracked_changes"], document["undecided"]) == (2, ["Audit"])
    assert "Notices are given" not in str(document)

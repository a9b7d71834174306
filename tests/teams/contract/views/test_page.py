import base64
import hashlib
from dataclasses import replace

import lxml.html
import pytest

from stretto import Problem
from stretto.teams.contract.formats import html_page
from tests.support.contract_reports import CLAUSES, full_report, report_saying
from tests.support.reports import OK


def parsed(report, result=OK):
    return lxml.html.fromstring(html_page(report, result))


@pytest.fixture(scope="module")
def page():
    return parsed(full_report())


def test_the_whole_contract_is_there_with_its_numbers_and_states(page):
    rows = [
        (row[0].text, row[1].text_content().strip(), row.get("class").split()[1])
        for row in page.find_class("clause")
    ]
    assert rows == CLAUSES
    assert [state.text for state in page.find_class("state")] == [
        *["Set aside by a search"] * 2,
        "Not reviewed: no reply",
    ]


def test_where_quotes_overlap_the_graver_one_shows(page):
    marks = [(mark.get("class"), mark.text) for mark in page.get_element_by_id("c2").iter("mark")]
    assert marks == [
        ("critical", "The Supplier's liability is "),
        ("critical", "unlimited."),
        ("warn", " It survives"),
    ]


def test_an_amendment_stands_beside_its_clause_and_marks_only_what_changes(page):
    (wording,) = page.get_element_by_id("c2").find_class("wording")
    changes = [(change.tag, change.text) for change in wording]
    assert changes == [("del", "unlimited"), ("ins", "limited to a year's fees")]


def test_the_index_and_the_related_clauses_lead_to_their_places(page):
    for link in page.iter("a"):
        page.get_element_by_id(link.get("href").removeprefix("#"))
    for link in page.xpath("//nav/a"):
        assert link[1].text in page.get_element_by_id(link.get("href")[1:]).text_content()
    assert [link.get("href") for link in page.find_class("related")[0]] == ["#c4"]


def test_the_policy_allows_the_style_sheet_and_nothing_else(page):
    (policy,) = page.xpath("//meta[@http-equiv='Content-Security-Policy']/@content")
    digest = base64.b64encode(hashlib.sha256(page.findtext(".//style").encode()).digest()).decode()
    assert policy.startswith(f"default-src 'none'; style-src 'sha256-{digest}';")
    assert not page.xpath("//script | //link | //@src | //@style")


def test_text_stays_text():
    text = "\"'></title><script>alert(1)</script><img src=x>{{ 7 * 7 }}\u202e"
    page = parsed(report_saying(text), replace(OK, id=text, problems=[Problem("read", text)]))
    assert not page.xpath("//script | //img")
    assert page.findtext(".//mark") == text.replace("\u202e", "\\u202e")
    assert "\u202e" not in page.text_content()

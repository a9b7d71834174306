"""Amendments, on a capable model."""

from dataclasses import replace

import pytest

import stretto
from stretto import Status
from stretto.teams.contract import contract, load_playbook
from stretto.testing import fail
from tests.support.counsel import COURTESY, draft, issue, lawyer, risks
from tests.support.matters import FAIR, asked, matter, on, reviewed

SEVEN, EIGHT = 4, 5
CAPPED = draft(1, SEVEN, "unlimited", "capped")
YEARLY = draft(2, EIGHT, "each year", "only by agreement")


def drafting(*rounds, **more):
    return lawyer(amendments=[{"amendments": list(drafts)} for drafts in rounds], **more)


def objecting(*rounds):
    return [{"objections": [{"issue": n, "why": "It caps ¶3 too."} for n in r]} for r in rounds]


def wording(result, number):
    return [amendment.new for amendment in on(result, number).amendments]


def test_those_who_write_for_the_other_side_are_told_nothing_private():
    model = lawyer()

    result = reviewed(model, party="Customer")

    assert on(result, "7").points[0].fallback == "Settle for half"
    for request in model.requests[-2:]:
        task = request.messages[-1].text
        assert "Limit it" in task and request.agent in ("amendments", "checker")
        assert not any(
            words in task for words in ("Settle for half", "one-sided", "high", "medium")
        )


def test_the_users_own_wording_goes_to_the_drafter_and_stock_wording_does_not():
    own, stock = lawyer(), lawyer()

    reviewed(own)
    stretto.run(contract, replace(matter(), playbook=load_playbook()), model=stock)

    assert FAIR["en"] in asked(own, "amendments")[0]
    assert "client's wording" not in asked(stock, "amendments")[0]


def test_an_amendment_that_the_checker_objects_to_is_drafted_again_and_checked_again():
    better = draft(1, SEVEN, "unlimited", "capped for Customer alone")
    model = drafting([CAPPED, YEARLY], [better], checker=objecting([1], []))

    result = reviewed(model)

    assert wording(result, "7") + wording(result, "8") == [
        "capped for Customer alone",
        "only by agreement",
    ]
    assert "It caps ¶3 too." in asked(model, "amendments")[1] and not result.problems
    assert all(words in asked(model, "checker")[1] for words in ("Customer alone", "by agreement"))


def test_one_that_fails_the_check_twice_is_withheld():
    result = reviewed(drafting([CAPPED, YEARLY], [CAPPED], checker=objecting([1], [1])))

    assert not wording(result, "7") and wording(result, "8")
    assert "It caps" in on(result, "7").unamended and "¶" not in on(result, "7").unamended
    assert result.status is Status.OK and "has no amendment" in result.problems[0].reason


@pytest.mark.parametrize(
    ("bad", "said"),
    [
        (draft(2, EIGHT, "invented words"), "does not have the words"),
        (draft(2, SEVEN, "Customer", "Buyer"), "more than once"),
        (draft(2, SEVEN, "is unlimited, despite", "is small, despite"), "the same words"),
        (draft(2, 99), "there is no ¶99"),
        (draft(2, EIGHT, "renews", "renews"), "changes nothing"),
        (draft(2, EIGHT, new="The Fair Terms Act applies."), "nobody has checked"),
        (draft(2, EIGHT, comment="Our fallback is two years."), "our own position"),
        (draft(2, EIGHT, comment="这是我方底线。"), "our own position"),
        (draft(7, EIGHT), "none was drafted"),
    ],
)
def test_code_sends_a_faulty_draft_back(bad, said):
    model = drafting([CAPPED, bad], [YEARLY])

    result = reviewed(model)

    assert said in asked(model, "amendments")[1]
    assert wording(result, "7") + wording(result, "8") == ["capped", "only by agreement"]


@pytest.mark.parametrize(
    ("old", "new", "amended"),
    [
        (" at any time", "", "may end this. Otherwise"),
        ("at any ", "", "may end this time."),
        (" at any time", ", as ¶3 says", "may end this, as Section 2 says."),
    ],
)
def test_a_change_leaves_the_spacing_right_and_cites_real_numbers(old, new, amended):
    result = reviewed(drafting([CAPPED, draft(2, EIGHT, old, new)]))

    (amendment,) = on(result, "8").amendments
    text = result.output.document.clause(EIGHT).text
    assert amended in text.replace(amendment.old, amendment.new)


@pytest.mark.parametrize(("old", "amended"), [("liability", ["liability"]), ("LIABILITY", [])])
def test_words_are_not_mistaken_for_the_same_ones_in_the_heading(old, amended):
    drafts = [draft(1, SEVEN, old, "debt"), YEARLY]

    result = reviewed(drafting(drafts, drafts))

    assert [amendment.old for amendment in on(result, "7").amendments] == amended


def test_issues_may_share_an_amendment_or_be_beyond_wording():
    three = risks(*(issue(id, title=f"Issue {id}") for id in (3, SEVEN, EIGHT)))
    declined = {"issues": [3, 4], "changes": [], "comment": "Ask them for the price list."}

    result = reviewed(drafting([CAPPED | {"issues": [1, 2]}, declined], risk=lambda _: three))

    assert on(result, "2").amendments == on(result, "7").amendments
    assert on(result, "2").amendments[0].comment == COURTESY
    assert on(result, "8").unamended == "Ask them for the price list." and not result.problems


def test_two_drafts_for_one_issue_are_one_remedy():
    declined = {"issues": [1], "changes": [], "comment": "They will never agree."}
    rest = draft(1, SEVEN, "on time", "in 60 days", comment="We need time.")
    model = drafting([declined, CAPPED, YEARLY, rest, CAPPED])

    result = reviewed(model)

    assert wording(result, "7") == ["capped", "in 60 days"]
    assert on(result, "7").amendments[0].comment == f"{COURTESY} We need time."
    assert "in 60 days" in asked(model, "checker")[0]


@pytest.mark.parametrize("agent", ["amendments", "checker"])
def test_nothing_is_proposed_that_was_not_checked(agent):
    result = reviewed(lawyer(**{agent: fail("it is down")}))

    assert result.status is Status.DEGRADED and result.output.verdict == "REQUEST_CHANGES"
    assert not wording(result, "7") and "it is down" in on(result, "7").unfinished


def test_a_later_batch_is_checked_against_the_earlier(monkeypatch):
    monkeypatch.setattr("stretto.teams.contract.counsel.ISSUES_AT_ONCE", 1)
    model = drafting([CAPPED], [CAPPED], [YEARLY | {"issues": [1]}])

    result = reviewed(model)

    assert "the same words" in asked(model, "amendments")[2]
    assert "“capped”" in asked(model, "checker")[1] and wording(result, "8")

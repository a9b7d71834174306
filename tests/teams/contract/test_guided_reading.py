"""The team on a small model."""

import pytest

from stretto import Profile
from stretto.teams.contract import calls_needed
from tests.support.counsel import AGENTS, lawyer
from tests.support.matters import CONTRACT, FAIR, UNLIMITED, asked, matter, missing, on, reviewed

SMALL = Profile(small=True, concurrency=1)


def small(**answers):
    """It says yes to each topic, and no to `Is it fair?`, unless told otherwise."""
    answers = answers | {"Is it fair": "no", "mainly about": "none of these", "Whose": "Customer"}

    def reply(request):
        question = request.text.rpartition('"""')[2]
        return {"answer": next((a for q, a in answers.items() if q in question), "yes")}

    return lawyer(SMALL, **dict.fromkeys(AGENTS, reply))


def test_it_reads_only_what_the_search_finds_and_writes_no_contract_text():
    model = small()

    result = reviewed(model)

    assert [e.state for e in result.output.coverage] == ["screened"] * 3 + ["reviewed"] * 3
    assert len(asked(model, "risk")) == 3 and not asked(model, "amendments")
    (amendment,) = on(result, "7").amendments
    assert (amendment.old, amendment.new, amendment.by) == (UNLIMITED, FAIR["en"], "playbook")
    assert result.usage.calls <= calls_needed(matter(), SMALL)


def test_the_questions_on_a_clause_are_asked_together_and_after_it():
    model = small()

    reviewed(model, party="Customer")

    clauses = [request.text.rpartition('"""')[0] for request in model.requests]
    assert clauses[0] == clauses[1] == clauses[2] != clauses[3]


def test_a_checklist_that_objects_to_nothing_does_not_approve():
    result = reviewed(small(), "1. Law. This agreement is governed by the laws of England.")

    assert [entry.state for entry in result.output.coverage] == ["reviewed"]
    assert (result.status, result.output.verdict) == ("ok", "CHECKS_PASSED")


def test_a_lead_that_the_model_denies_is_no_finding():
    result = reviewed(small(**{"about Law": "no", "about No cap": "no"}))

    assert [f.number for f in result.output.findings] == ["8", ""] and missing(result) == ["Law"]


@pytest.mark.parametrize(("party", "is_a_risk"), [("birch retail", True), ("Supplier", False)])
def test_one_clause_is_a_risk_to_one_side_and_an_advantage_to_the_other(party, is_a_risk):
    report = reviewed(small(), party=party).output

    assert any(finding.number == "7" for finding in report.findings) is is_a_risk
    assert bool(report.advantages) is not is_a_risk


@pytest.mark.parametrize(
    ("subject", "burdens"), [("Each party's", "both"), ("The hirer's", "unknown")]
)
def test_no_side_is_guessed_from_a_clause_that_names_none(subject, burdens):
    text = CONTRACT.replace("Customer shall pay on time. Customer's", subject)

    assert on(reviewed(small(), text, party="Supplier"), "7").points[0].burdens == burdens


def test_a_slip_about_the_side_does_not_turn_a_risk_into_an_advantage():
    text = CONTRACT.replace("liability for Losses", "liability to Supplier")

    result = reviewed(small(**{"liability?": "Supplier"}), text, party="Customer")

    assert on(result, "7").points[0].burdens == "unknown" and not result.output.advantages


def test_partly_is_enough_for_a_risk_and_not_for_a_requirement():
    text = f"{CONTRACT}\n10. Data. Supplier holds personal data, and may notify Customer."

    result = reviewed(small(**{"yes, partly or no": "partly"}), text)

    assert on(result, "7").title == "No cap" and missing(result) == ["Breach notice"]


def test_thorough_finds_what_no_search_term_matches():
    text = "7. Liability. Customer answers for every loss, however large."
    model = small(**{'"No cap"': "No cap"})

    assert reviewed(model, text).output.coverage[0].state == "screened"
    assert on(reviewed(model, text, thorough=True), "7").title == "No cap"


def test_the_model_picks_the_sentence_to_replace_where_several_could_be_meant():
    text = f"7. Liability. Support is unlimited. {UNLIMITED}"

    result = reviewed(small(**{"Which of these": "2"}), text)

    assert on(result, "7").amendments[0].old == UNLIMITED


def test_a_long_clause_that_was_read_in_part_says_so():
    text = f"7. Liability. {'Customer shall pay on time. ' * 80}{UNLIMITED}"

    (entry,) = reviewed(small(), text).output.coverage

    assert entry.state == "reviewed" and "only the parts" in entry.reason


def test_a_departure_from_the_template_is_amended_back_to_it():
    template = CONTRACT.replace("keep it running", "keep it running at all hours")

    result = reviewed(small(**{"same rights": "no"}), template=template)

    (amendment,) = on(result, "2").amendments
    assert amendment.by == "template" and amendment.new.endswith("at all hours.")

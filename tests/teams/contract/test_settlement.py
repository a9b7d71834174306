import pytest

from tests.support.counsel import draft, lawyer, remark
from tests.support.matters import CONTRACT, FAIR, UNLIMITED, asked, missing, on, reviewed

SEVEN = 4
"""Clause 7's place on the sheet."""


def says(*remarks):
    return lambda _: {"remarks": list(remarks)}


def no_cap(**fields):
    return says(remark(SEVEN, "uncapped_liability", **fields))


def compared(topic, meets, difference=""):
    return says({"clause": SEVEN, "topic": topic, "meets": meets, "difference": difference})


@pytest.mark.parametrize(
    ("risk", "meets", "severity", "dissenter"),
    [
        ({}, False, "high", None),
        ({}, True, "high", "comparison"),
        ({"burdens": "both"}, False, "medium", None),
        ({"burdens": "both"}, True, "low", "risk"),
        ({"severity": "harmless"}, False, "high", "risk"),
        ({"severity": "harmless"}, True, "low", None),
        ({"severity": "low"}, False, "high", None),
    ],
)
def test_two_readings_of_a_clause_end_in_one_conclusion(risk, meets, severity, dissenter):
    model = lawyer(risk=no_cap(**risk), comparison=compared("uncapped_liability", meets))

    finding = on(reviewed(model, party="Customer"), "7")

    assert (finding.severity, len(finding.points)) == (severity, 1)
    assert [d.specialist for d in finding.dissent] == ([dissenter] if dissenter else [])


def test_a_term_that_burdens_the_other_side_is_an_advantage():
    model = lawyer(risk=no_cap(burdens="counterparty"))

    report = reviewed(model, party="Acme Hosting").output

    assert [a.number for a in report.advantages] == ["7"]
    assert not any(finding.clause for finding in report.findings)
    assert "the contract calls: Supplier" in asked(model, "risk")[0]


def test_without_a_party_no_term_is_taken_for_an_advantage():
    assert on(reviewed(lawyer(risk=no_cap(burdens="counterparty"))), "7").severity == "high"


@pytest.mark.parametrize(
    ("place", "quote", "shown"),
    [
        (SEVEN, "customer’s  liability FOR losses", "Customer's liability for Losses"),
        (SEVEN, "Customer owes its first-born.", UNLIMITED),
        (1, UNLIMITED, UNLIMITED),
        (99, UNLIMITED, UNLIMITED),
    ],
)
def test_a_quote_is_cut_from_the_contract(place, quote, shown):
    model = lawyer(risk=says(remark(place, "uncapped_liability", quote=quote)))

    assert on(reviewed(model), "7").points[0].quote == shown


def test_a_remark_on_no_clause_is_dropped_with_a_warning():
    result = reviewed(lawyer(risk=says(remark(99, "renewal"))))

    assert not any(finding.clause for finding in result.output.findings)
    assert "dropped" in result.problems[0].reason


def test_a_capable_model_may_find_what_the_playbook_lacks():
    model = lawyer(risk=says(remark(3, "other", severity="medium", why="No uptime is promised.")))

    (point,) = on(reviewed(model), "2").points

    assert (point.title, point.severity) == ("Other risk", "medium")


@pytest.mark.parametrize(
    ("why", "is_kept"),
    [
        ("It is void under the Fair Terms Act.", False),
        ("It breaks GDPR.", False),
        ("违反《民法典》第五百零六条。", False),
        ("It breaks the Pricing Act, Art. 99.", False),
        ("It breaks the Pricing Act, Art. 4.", True),
        ("It overrides Article 2.", True),
    ],
)
def test_only_the_playbooks_statutes_are_cited(why, is_kept):
    model = lawyer(risk=no_cap(why=why), amendments=lambda _: draft(reason=why))

    finding = on(reviewed(model), "7")

    assert finding.points[0].message == (why if is_kept else "No cap matters.")
    assert finding.amendments[0].by == ("model" if is_kept else "playbook")


def test_a_draft_that_changes_words_not_in_the_clause_is_refused():
    finding = on(reviewed(lawyer(amendments=lambda _: draft("invented words"))), "7")

    assert [amendment.new for amendment in finding.amendments] == [FAIR["en"]]


def test_amendments_to_a_clause_never_overlap():
    changes = [(UNLIMITED, "Capped."), ("unlimited", "small"), ("on time", "in 30 days")]
    both = draft() | {"changes": [{"old": old, "new": new} for old, new in changes]}

    finding = on(reviewed(lawyer(amendments=lambda _: both)), "7")

    assert [amendment.new for amendment in finding.amendments] == ["Capped.", "in 30 days"]


def test_a_forbidden_term_is_reported_with_the_playbooks_source():
    model = lawyer(compliance=says({"clause": SEVEN, "topic": "price_fixing", "quote": ""}))

    finding = on(reviewed(model, party="Supplier"), "7")

    assert [(p.specialist, p.severity, p.source) for p in finding.points] == [
        ("compliance", "critical", "Pricing Act, Art. 4"),
        ("risk", "high", None),
    ]


def test_a_required_term_is_missed_only_where_its_rule_applies():
    text = f"{CONTRACT}\n10. Data. Supplier handles personal data."
    notice = says({"clause": 7, "topic": "breach_notice", "quote": ""})

    assert missing(reviewed(lawyer(), text)) == ["Breach notice"]
    assert missing(reviewed(lawyer(compliance=notice), text)) == []


def test_the_report_is_in_one_language_and_amendments_in_the_contracts():
    light = lawyer(amendments=lambda _: draft(effect="none needed"))

    chinese = on(reviewed(light, "第一条 责任\n乙方的赔偿责任不设上限。"), "第一条")
    english = on(reviewed(light, language="zh"), "7")

    assert (chinese.amendments[0].old, chinese.amendments[0].new) == (
        "乙方的赔偿责任不设上限。",
        FAIR["zh"],
    )
    assert english.amendments[0].new == FAIR["en"] and "风险" in english.dissent[0].rule


class TestAgainstATemplate:
    def test_its_own_wording_is_accepted_under_any_number(self):
        template = CONTRACT.replace("7. Liability", "3. LIABILITY")

        result = reviewed(lawyer(), template=template)

        assert result.output.verdict == "APPROVE"
        assert on(result, "7").dissent[0].opinion == "No cap: the risk is high."

    @pytest.mark.parametrize(
        ("ours", "severity"), [("shall promptly pay", "low"), ("shall not pay", "medium")]
    )
    def test_a_changed_negation_matters_whatever_the_model_says(self, ours, severity):
        model = lawyer(risk=says(), comparison=compared("template", True))

        result = reviewed(model, template=CONTRACT.replace("shall pay", ours))

        assert on(result, "7").severity == severity and ours in on(result, "7").points[0].standard
        assert ours in asked(model, "comparison")[0]

    def test_dropped_and_added_clauses_are_listed(self):
        ours = "2. Insurance. Supplier must carry cover of one million pounds.\n\n7."
        template = CONTRACT.partition("2. Services")[0] + ours + CONTRACT.partition("7.")[2]

        result = reviewed(lawyer(), template=template)

        assert missing(result) == ["Insurance"] and on(result, "").amendments[0].by == "template"
        assert on(result, "2").title == "Not in your template"

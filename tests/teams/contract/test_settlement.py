"""How a capable model's reading becomes findings and a verdict."""

import pytest

import stretto
from stretto.teams.contract import Matter, contract, document_from_text, load_playbook
from stretto.teams.contract.matter import CaseFile
from stretto.teams.contract.views import finding_body
from tests.support.counsel import issue, lawyer, risks
from tests.support.matters import CONTRACT, UNLIMITED, asked, matter, missing, on, reviewed

SEVEN = 4
"""Clause 7's id."""
LAW = {"topic": "governing_law", "clauses": [6], "favourable": []}


def raising(*issues, found=(LAW,), **more):
    return lawyer(risk=lambda _: risks(*issues, found=found, **more))


def no_cap(**fields):
    return raising(issue(SEVEN, "uncapped_liability", **fields))


@pytest.mark.parametrize(
    ("topic", "said", "mutual", "severity"),
    [
        ("governing_law", "high", False, "high"),
        ("governing_law", "critical", True, "critical"),
        ("never heard of", "high", False, "high"),
        ("uncapped_liability", "low", False, "high"),
        ("Uncapped_Liability", "low", True, "medium"),
    ],
)
def test_the_playbook_raises_a_rating_and_never_lowers_one(topic, said, mutual, severity):
    result = reviewed(raising(issue(SEVEN, topic, severity=said, mutual=mutual)), party="Customer")

    assert on(result, "7").severity == severity and result.output.verdict != "APPROVE"
    assert bool(on(result, "7").dissent) == (said != severity)


def test_dissent_quotes_what_the_model_said():
    result = reviewed(no_cap(severity="low", why="Losses are small here."))

    (dissent,) = on(result, "7").dissent
    assert (dissent.severity, dissent.opinion) == ("low", "Losses are small here.")
    rows = dict(finding_body(result.output, on(result, "7"))[0].rows)
    assert "rated it low (“Losses are small here.”), but the playbook" in rows["Dissent"].text


@pytest.mark.parametrize(("party", "advantages"), [("Acme Hosting", ["7"]), (None, [])])
def test_a_topic_that_is_present_is_recorded_as_harmless_or_as_an_advantage(party, advantages):
    found = {"topic": "uncapped_liability", "clauses": [SEVEN], "favourable": [SEVEN]}

    report = reviewed(raising(found=[found, LAW]), party=party).output

    assert [advantage.number for advantage in report.advantages] == advantages
    recorded = {(f.number, f.points[0].topic) for f in report.findings}
    assert ("9", "governing_law") in recorded and len(recorded) == 2 - len(advantages)
    assert report.verdict == "APPROVE"


def test_calling_a_clause_favourable_does_not_undo_an_issue_with_it():
    found = {"topic": "renewal", "clauses": [], "favourable": [5]}

    report = reviewed(
        raising(issue(5, "renewal", severity="high"), found=[found]), party="Customer"
    ).output

    assert (report.verdict, report.advantages) == ("REQUEST_CHANGES", ())


@pytest.mark.parametrize(
    ("id", "quote", "shown"),
    [
        (SEVEN, "customer’s  liability FOR losses", "Customer's liability for Losses"),
        (SEVEN, "Customer owes its first-born.", UNLIMITED),
        (1, UNLIMITED, UNLIMITED),
        (99, UNLIMITED, UNLIMITED),
    ],
)
def test_a_quote_is_cut_from_the_contract(id, quote, shown):
    model = raising(issue(id, "uncapped_liability", quote=quote))

    assert on(reviewed(model), "7").points[0].quote == shown


@pytest.mark.parametrize(
    ("id", "topic"), [(99, "renewal"), (-1, "renewal"), (None, "governing_law")]
)
def test_a_high_that_fits_no_clause_still_counts(id, topic):
    assert reviewed(raising(issue(id, topic, severity="high"))).output.verdict == "REQUEST_CHANGES"


def test_the_reading_of_the_whole_adds_what_the_playbook_lacks_in_the_readers_terms():
    gap = issue(3, title="No uptime is promised.", why="Nor does ¶4 or ¶77 help.", severity="high")
    model = lawyer(whole=lambda _: {"issues": [gap]})

    finding = on(reviewed(model), "2")

    assert (finding.title, finding.severity, finding.related[:1]) == (
        "No uptime is promised",
        "high",
        (SEVEN,),
    )
    assert "¶" not in finding.points[0].message and " 7 or" in finding.points[0].message
    assert "¶4 A bad uncapped_liability" in asked(model, "whole")[0]


@pytest.mark.parametrize(
    ("why", "is_known"),
    [
        ("It is void under the Fair Terms Act.", False),
        ("违反《民法典》第五百零六条。", False),
        ("It breaks the Pricing Act, Art. 99.", False),
        ("It breaks the Pricing Act, Art. 4.", True),
        ("It overrides Article 2.", True),
        ("Article 8 does not meet the Pricing Act.", True),
        ("It breaks Article 8(1) of the Pricing Act.", False),
        ("It breaks the Pricing Act, Art. 4 and Art. 8.", False),
        ("It covers Source Code and Malicious Code.", True),
        ("It is void under the Civil Code.", False),
    ],
)
def test_a_statute_that_only_the_model_vouches_for_is_marked(why, is_known):
    message = on(reviewed(no_cap(why=why)), "7").points[0].message

    assert message.startswith(why) and message.endswith("is unchecked.") != is_known


def test_a_clause_of_the_contract_is_not_taken_for_an_article_of_the_law_that_it_names():
    statutes = CaseFile(matter("第一条 本合同适用《民法典》。\n\n第二条 甲方应当付款。")).statutes

    assert statutes.unknown_in("依据《民法典》，建议修改第二条。") is None
    assert statutes.unknown_in("依据《民法典》第二条，建议修改。") == "《民法典》"


@pytest.mark.parametrize(
    ("said", "party", "severity"),
    [
        ({}, "Customer", "medium"),
        ({"unneeded": ["governing_law"]}, "Customer", "low"),
        ({"unneeded": ["governing_law"]}, None, "medium"),
    ],
)
def test_a_required_clause_is_missed_unless_its_absence_does_not_hurt_us(said, party, severity):
    finding = on(reviewed(raising(found=(), **said), party=party), "")

    assert (finding.title, finding.severity) == ("No clause on “Law”", severity)


@pytest.mark.parametrize(
    ("party", "side", "said", "taken", "severity"),
    [
        ("Supplier", None, "customer", "supplier", "high"),
        ("Birch", None, "the Customer", "customer", "low"),
        ("Birch", None, "neither", None, "medium"),
        ("Birch", "SUPPLIER", "customer", "supplier", "high"),
    ],
)
def test_the_side_comes_from_the_user_the_contract_or_the_model(party, side, said, taken, severity):
    document = document_from_text("1. Supplier shall host the shop.\n\n2. Birch shall pay.")
    model = lawyer(summary=lambda _: {"parties": "", "term": "", "money": "", "side": said})

    report = stretto.run(
        contract, Matter(document, load_playbook(), party, side=side), model=model
    ).output

    (cap,) = (f for f in report.findings if f.points[0].topic == "liability_cap")
    assert (report.side, cap.severity) == (taken, severity)


def test_a_forbidden_term_is_reported_with_the_playbooks_source():
    model = lawyer(compliance=lambda _: {"matches": [{"clause": 3, "rule": "price_fixing"}]})

    (point,) = on(reviewed(model, party="Supplier"), "2").points

    assert (point.severity, point.source) == ("critical", "Pricing Act, Art. 4")


def test_a_required_term_is_missed_only_where_its_rule_applies():
    text = f"{CONTRACT}\n10. Data. Supplier handles personal data."
    notice = lawyer(compliance=lambda _: {"matches": [{"clause": 7, "rule": "breach_notice"}]})

    assert missing(reviewed(lawyer(), text)) == ["No clause on “Breach notice”"]
    assert missing(reviewed(notice, text)) == missing(reviewed(lawyer())) == []


class TestAgainstATemplate:
    @pytest.mark.parametrize(
        ("said", "verdict"), [("medium", "APPROVE"), ("high", "REQUEST_CHANGES")]
    )
    def test_its_own_wording_is_accepted_unless_the_model_rates_it_high(self, said, verdict):
        template = CONTRACT.replace("7. Liability", "3. LIABILITY")

        assert reviewed(no_cap(severity=said), template=template).output.verdict == verdict

    @pytest.mark.parametrize(
        ("ours", "severity"), [("shall promptly pay", "low"), ("shall not pay", "medium")]
    )
    def test_a_changed_negation_matters_whatever_the_model_says(self, ours, severity):
        slight = {"differences": [{"clause": SEVEN, "change": "Little.", "is_worse": False}]}
        model = lawyer(risk=lambda _: risks(), comparison=lambda _: slight)

        result = reviewed(model, template=CONTRACT.replace("shall pay", ours))

        assert on(result, "7").severity == severity and ours in on(result, "7").points[0].standard
        assert ours in asked(model, "comparison")[0]

    def test_dropped_and_added_clauses_are_listed(self):
        ours = "2. Insurance. Supplier must carry cover of one million pounds.\n\n7."
        template = CONTRACT.partition("2. Services")[0] + ours + CONTRACT.partition("7.")[2]
        model = lawyer()

        result = reviewed(model, template=template)

        assert missing(result) == ["No clause on “Insurance”"]
        assert "one million pounds" in asked(model, "amendments")[0]
        assert on(result, "2").title == "Not in your template"

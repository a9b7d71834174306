"""The team on a small model."""

import pytest

import stretto
from stretto import Budget, Profile
from stretto.teams.contract import Matter, calls_needed, contract, document_from_text, load_playbook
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
    assert clauses[0] == clauses[1] != clauses[2]


def test_a_checklist_that_objects_to_nothing_does_not_approve():
    result = reviewed(small(), "1. Law. This agreement is governed by the laws of England.")

    assert [entry.state for entry in result.output.coverage] == ["reviewed"]
    assert (result.status, result.output.verdict) == ("ok", "CHECKS_PASSED")


def test_a_lead_that_the_model_denies_is_no_finding():
    result = reviewed(small(**{"about Law": "no", "about No cap": "no"}))

    assert [f.number for f in result.output.findings] == ["8", ""] and missing(result) == [
        "No clause on “Law”"
    ]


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

    assert on(result, "7").title == "No cap" and missing(result) == ["No clause on “Breach notice”"]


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


def under_the_shipped_playbook(text, party, answer):
    """`answer` chooses among the answers that the model is offered."""

    def reply(request):
        return {"answer": answer(request.schema["properties"]["answer"]["enum"])}

    given = Matter(document_from_text(text), load_playbook(), party)
    model = lawyer(SMALL, **dict.fromkeys(AGENTS, reply))
    return stretto.run(contract, given, model=model, budget=Budget(calls=None)).output


def saying(*preferred):
    return lambda choices: next(each for each in (*preferred, choices[0]) if each in choices)


PARTIES = 'Acme ("Provider") and Birch ("Customer") agree. Provider shall host. Customer shall pay.'
CHINESE_PARTIES = "甲方（客户）：青禾\n\n乙方（供应商）：远山。甲方应付款，乙方应提供服务。"
RUINOUS = {
    "lock_in": [
        "The subscription rolls over for successive seven-year periods.",
        "The term shall be extended each year until both parties consent to terminate it.",
        "本合同期满后自动续期十年。",
        "除非双方书面同意终止，本合同自动顺延。",
    ],
    "no_exit": [
        "Customer shall have no right to terminate, regardless of any default by Provider.",
        "Customer waives any right to cancel.",
        "This Agreement may be terminated only by Provider.",
        "即使乙方停止服务，甲方也不得解除本合同。",
        "甲方放弃法定解除权。",
    ],
    "rights_grab": [
        "Provider may use Customer Data to train its machine learning models.",
        "Provider may sell any information that Customer uploads to third parties.",
        "All content uploaded by Customer becomes the property of Provider.",
        "Customer assigns to Provider its pre-existing patents.",
        "乙方有权将甲方数据出售给第三方。",
        "甲方授权乙方使用其文件训练人工智能模型。",
    ],
    "no_recourse": [
        "Provider has no liability whatsoever, even for its own negligence.",
        "Customer releases Provider from all claims, present or future.",
        "无论何种原因，乙方均不承担任何责任。",
        "甲方放弃向乙方索赔的一切权利。",
    ],
    "forfeiture": [
        "Fees remain payable even if the service is unavailable.",
        "On any default all fees for the remainder of the term fall due at once.",
        "即使乙方未提供服务，已付费用也不予退还。",
    ],
    "personal_guarantee": [
        "The signatory personally guarantees all that Customer owes.",
        "甲方法定代表人对上述债务承担连带保证责任。",
    ],
}


@pytest.mark.parametrize(
    "answer", [saying("no"), saying("yes", "Provider", "乙方"), saying("yes", "both parties")]
)
@pytest.mark.parametrize("topic", RUINOUS)
def test_no_answer_of_a_small_model_clears_a_ruinous_term(topic, answer):
    for is_english, opening, party in (
        (True, PARTIES, "Customer"),
        (False, CHINESE_PARTIES, "甲方"),
    ):
        terms = [term for term in RUINOUS[topic] if term.isascii() == is_english]
        numbered = (f"{number}. {term}" for number, term in enumerate(terms, 1))

        report = under_the_shipped_playbook("\n\n".join([opening, *numbered]), party, answer)

        flagged = [f for f in report.findings if f.points[0].topic == topic and f.severity != "low"]
        assert sorted(finding.points[0].quote for finding in flagged) == sorted(terms)


def test_ordinary_terms_raise_no_red_flag():
    terms = [
        "It renews automatically for successive one-year terms unless either party gives notice.",
        "Either party may terminate for a material breach.",
        "Provider shall not sell Customer Data or use it to train any model.",
        "Provider may use Customer Data only to provide the service.",
        "Provider may not use Customer Data to train AI models.",
        "未经授权，乙方不得将甲方数据用于训练模型。",
        "A delay in using a right to terminate will not constitute a waiver of it.",
        "Unless mutually extended, or terminated sooner, the term is a year.",
        "No director shall be personally liable.",
        "乙方不得出售甲方数据，不得用于训练模型。",
    ]
    text = "\n\n".join([PARTIES, *(f"{number}. {term}" for number, term in enumerate(terms, 1))])

    report = under_the_shipped_playbook(text, "Customer", saying("no"))

    assert [f.title for f in report.findings if f.points[0].topic in RUINOUS] == []


def shown(text, answer, playbook=None):
    """The findings on clauses, and what the model was shown with each question."""

    def reply(request):
        return {"answer": saying(answer)(request.schema["properties"]["answer"]["enum"])}

    model = lawyer(SMALL, **dict.fromkeys(AGENTS, reply))
    given = Matter(document_from_text(text), playbook or load_playbook())
    report = stretto.run(contract, given, model=model, budget=Budget(calls=None)).output
    findings = [(f.number, f.points[0].topic) for f in report.findings if f.clause]
    return findings, [request.text.split('"""')[1].strip() for request in model.requests]


def test_a_conclusive_match_is_a_finding_with_no_question():
    text = "1. This Agreement is governed by the laws of Ohio."

    assert shown(text, "no") == ([("1", "governing_law")], [])


AUDIT = "Acme's books are open to inspection by Birch."
HINT = "Acme's use may be audited."


AUDITS = "allows the other party to audit or inspect"
MINIMUM = "Birch must buy at least 90 units."
MINIMUM_HINT = "Birch's sales will be at least 90 units."


@pytest.mark.parametrize(
    ("sentence", "answer", "topics"),
    [
        (AUDIT, AUDITS, ["audit"]),
        (AUDIT, "allows a regulator to inspect", []),
        (AUDIT, "something else", []),
        (HINT, AUDITS, ["audit"]),
        ("甲方有权查阅乙方的账簿。", "partly", ["audit"]),
        (MINIMUM, "partly", ["minimum_commitment"]),
        (MINIMUM_HINT, "yes", ["minimum_commitment"]),
        (MINIMUM_HINT, "partly", []),
    ],
)
def test_which_answers_confirm_a_lead(sentence, answer, topics):
    findings, passages = shown(f"1. {sentence}", answer)

    assert ([topic for _, topic in findings], passages) == (topics, [sentence])


def test_only_a_few_hints_are_followed_and_none_beside_a_match():
    hints = "\n\n".join(f"{number}. {HINT}" for number in range(1, 5))

    assert shown(hints, "no")[1] == [HINT] * 2
    assert shown(f"{hints}\n\n5. {AUDIT}", "no")[1] == [AUDIT]


def test_a_shipped_question_gets_the_sentence_and_a_users_own_gets_the_clause(tmp_path):
    clause = f"Acme shall pay on time. {AUDIT} That costs nothing."
    (file := tmp_path / "own.yaml").write_text(
        "extends: commercial\ntopics: {audit: {question: 'Is an audit free?'}}"
    )

    assert shown(f"1. {clause}", "no")[1] == [AUDIT]
    assert shown(f"1. {clause}", "yes", load_playbook(file)) == ([("1", "audit")], [clause])


@pytest.mark.parametrize("key", ["question: 'Is it foreign law?'", "search: [laws]"])
def test_a_users_own_question_or_search_is_not_settled_by_the_shipped_terms(tmp_path, key):
    (file := tmp_path / "own.yaml").write_text(
        f"extends: commercial\ntopics: {{governing_law: {{{key}}}}}"
    )
    text = "1. This Agreement is governed by the laws of Ohio."

    assert shown(text, "no", load_playbook(file))[0] == []


@pytest.mark.parametrize(
    ("opening", "item", "finding"),
    [
        ("Acme may inspect the books if:", "a payment is late", ("1", "audit")),
        ("Acme may inspect:", "the books", ("1(a)", "audit")),
    ],
)
def test_an_item_is_a_lead_only_if_it_completes_the_match(opening, item, finding):
    text = f"1. {opening}\n\n(a) {item}; or\n\n(b) the goods are faulty."

    assert shown(text, AUDITS)[0] == [finding]


def test_a_missing_cap_is_asked_for_only_by_the_side_that_it_protects():
    def cap(party):
        report = under_the_shipped_playbook(
            PARTIES.replace("shall pay", "shall pay under this Contract"), party, saying("no")
        )
        return next(f for f in report.findings if f.points[0].topic == "liability_cap")

    ours, theirs = cap("Provider"), cap("Customer")

    assert (ours.severity, theirs.severity, theirs.amendments) == ("high", "low", ())
    assert "the total liability of Provider under this Contract" in ours.amendments[0].new
    assert ours.amendments[0].heading == "Limit on liability"


def test_stock_wording_is_not_put_on_a_term_that_may_protect_us():
    text = CONTRACT.replace("Customer shall pay on time. Customer's", "Each party's")

    finding = on(reviewed(small(), text, party="Customer"), "7")

    assert (finding.severity, finding.amendments) == ("medium", ()) and "harm" in finding.unamended


def test_the_same_stock_wording_is_added_once():
    excepts = load_playbook().topics["uncapped_liability"].contrast.does.en
    text = (
        f"{PARTIES}\n\n1. Customer's liability is unlimited.\n\n2. Customer has uncapped liability."
    )

    report = under_the_shipped_playbook(text, "Customer", saying("yes", excepts, "Customer"))

    capped = [f for f in report.findings if f.points[0].topic == "uncapped_liability"]
    assert [len(finding.amendments) for finding in capped] == [1, 0]

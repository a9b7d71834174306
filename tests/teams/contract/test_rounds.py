"""What became of our requests, and what the other side changed, with tracking or without."""

import json
import random
import re
from collections import Counter
from dataclasses import replace

import pytest

import stretto
from stretto import Profile, Status
from stretto.report.markdown import to_markdown
from stretto.teams.contract import Matter, contract, document_from_text, formats
from stretto.teams.contract.documents.model import Caveat
from stretto.teams.contract.documents.reading import document_from_bytes
from stretto.teams.contract.product import Submission, team
from stretto.teams.contract.rounds.comparison import compare
from stretto.teams.contract.rounds.views import marked_text
from stretto.testing import fail
from tests.support import word_files as word
from tests.support.counsel import issue, lawyer
from tests.support.matters import PLAYBOOK, asked
from tests.support.word_files import paragraph, word_file

LAW = "This agreement is governed by the laws of England, and by no others."
PAY = "Customer shall pay each invoice within ", " days of the date on which it arrives."
AUDIT = "Customer may audit the books of Supplier once a year."
DATA = "Supplier shall not sell the data of Customer to anyone."


def mark(kind, *contents, by="Us"):
    return word.tracked(kind, *contents).replace('"Counsel"', f'"{by}"')


def read(*body, **parts):
    paragraphs = (
        each if each.startswith(("<w:p>", "<w:tbl>")) else paragraph(each) for each in body
    )
    return document_from_bytes(word_file(*paragraphs, **parts), "draft.docx")


def paying(*days):
    return paragraph(PAY[0], *days, PAY[1])


OURS = mark("del", "30"), mark("ins", "60")
SENT = read(paying(*OURS), DATA, LAW)


def found(sent, returned):
    return [(c.outcome, c.untracked) for c in compare(sent, returned).changes]


def concealed(sent, returned):
    texts = (marked_text(c.concealed) for c in compare(sent, returned).untracked)
    return [mark for text in texts for mark in re.findall(r"\[-.*?-\]|\{\+.*?\+\}", text)]


@pytest.mark.parametrize(
    ("days", "outcome", "untracked"),
    [
        (["60"], "accepted", False),
        (["30"], "refused", False),
        (OURS, "pending", False),
        ([mark("del", "30", by="Author"), mark("ins", "60", by="Author")], "pending", False),
        ([mark("del", "60", by="Them"), mark("ins", "30", by="Them")], "refused", False),
        ([mark("del", "30", by="Them"), mark("ins", "45", by="Them")], "changed", False),
        (["6", mark("del", "0", by="Them"), mark("ins", "5", by="Them")], "changed", False),
        (
            [OURS[0], mark("ins", mark("del", "60", by="Them")), mark("ins", "45", by="Them")],
            "changed",
            False,
        ),
        (["45"], "changed", True),
        ([], "changed", True),
        ([OURS[0], mark("ins", "6")], "changed", True),
        ([mark("del", "10"), OURS[1]], "pending", True),
        ([mark("del", "10", by="Them"), mark("ins", "15", by="Them")], "changed", True),
    ],
)
def test_what_became_of_a_request(days, outcome, untracked):
    assert found(SENT, read(paying(*days), DATA, LAW)) == [(outcome, untracked)]


def test_neighbouring_new_clauses_are_told_apart():
    insure = "Supplier shall insure the goods for their whole value."
    new = [paragraph(mark("ins", text), mark=mark("ins")) for text in (AUDIT, insure)]
    theirs = paragraph(mark("ins", "Supplier may raise its fees.", by="Them"))

    assert found(read(DATA, *new, LAW), read(DATA, insure, theirs, LAW)) == [
        ("refused", False),
        ("accepted", False),
        (None, False),
    ]


def test_deleted_paragraphs_that_are_left_as_they_were_are_pending():
    gone = (paragraph(mark("del", text), mark=mark("del")) for text in (AUDIT, DATA))
    sent = read(paying("30"), *gone, LAW)

    assert found(sent, sent) == [("pending", False)] * 2


def test_changes_of_both_sides_that_touch_may_come_back_as_they_were():
    theirs = (
        mark("del", "30", by="Them"),
        mark("ins", "ninety ", mark("del", "business"), by="Them"),
    )
    sent = read(paragraph(PAY[0], *theirs, mark("del", " days"), mark("ins", "calendar weeks")))

    changes = compare(sent, sent, "Us").changes

    assert [(change.outcome, change.untracked) for change in changes] == [("pending", False)]


def test_our_changes_may_come_back_tracked_against_a_clean_copy_of_them():
    assert not compare(document_from_text("60".join(PAY)), read(paying(*OURS)), "Us").changes


def test_a_change_in_our_name_that_we_did_not_make_is_untracked_and_first():
    forged = paragraph("Supplier shall ", mark("del", "not "), DATA.partition("not ")[2])
    forged_too = paragraph(LAW, mark("ins", " Customer waives every claim."))

    changes = compare(SENT, read(paying("60"), forged, forged_too)).changes

    assert [(c.clause, c.untracked) for c in changes] == [(2, True), (3, True), (1, False)]
    assert changes[1].in_your_name


def test_their_changes_of_an_earlier_round_are_not_taken_for_ours():
    def by(name, day, text):
        return mark("ins", text, by=f'{name}" w:date="2026-01-0{day}T00:00:00Z')

    body = paragraph(DATA, by("Them", 1, " It may keep it.")), paying(by("Us", 2, "60"))
    returned = read(*body, paragraph(LAW, by("Them", 3, " London has jurisdiction.")))

    assert found(read(*body, LAW), returned) == [("pending", False), (None, False)]
    assert compare(read(*body, LAW), returned, party="Them").author == "Them"


def test_the_author_that_is_given_is_final_even_with_no_changes():
    kept = paragraph(DATA, mark("ins", " It may keep it.", by="Them"))
    returned = read(kept, paragraph(LAW, mark("ins", " London has jurisdiction.", by="Them")))

    round = compare(read(kept, LAW), returned, "Us ", "Them")

    assert round.author == "Us"
    assert [(change.outcome, change.untracked) for change in round.changes] == [(None, False)]


@pytest.mark.parametrize("place", ["table", "footnote", "header", "box"])
def test_a_figure_is_watched_wherever_it_stands(place):
    def draft(**figures):
        fee = {name: f"The {name} fee is 100." for name in ("table", "footnote", "header", "box")}
        fee |= figures
        return read(
            word.table(word.row("Fee", fee["table"])),
            paragraph(DATA, word.reference(1), word.text_box(paragraph(fee["box"]))),
            footnotes=word.note(1, fee["footnote"]),
            header=paragraph(fee["header"]),
        )

    assert concealed(draft(), draft(**{place: f"The {place} fee is 700."})) == [
        "[-100-]",
        "{+700+}",
    ]


def test_a_row_and_a_header_can_be_changed_with_tracking():
    first, gone = word.row("Hosting", "100"), ("Support", "Free of charge")
    sent = read(word.table(first, word.row(*gone)), header=paragraph("Draft"))
    returned = read(
        word.table(first, word.row(*gone, properties=mark("del", by="Them"))),
        header=paragraph("Draft", mark("ins", " by Supplier", by="Them")),
    )

    assert found(sent, returned) == [(None, False), (None, False)]


@pytest.mark.parametrize("is_tracked", [True, False])
def test_a_moved_clause_is_one_change(is_tracked):
    rest = paying("30"), LAW, AUDIT
    old, new = (paragraph(mark(kind, DATA, by="Them")) for kind in ("moveFrom", "moveTo"))
    returned = read(old, *rest, new) if is_tracked else read(*rest, DATA)

    (change,) = compare(read(DATA, *rest), returned).changes

    assert (change.moved, change.untracked, change.difference) == (True, not is_tracked, ())


def test_renumbering_is_no_change_but_a_reference_to_another_clause_is():
    def draft(cited, *clauses):
        texts = [*clauses, f"Nothing in this agreement limits Section {cited} in any way at all."]
        return document_from_text("\n\n".join(f"{n}. {t}" for n, t in enumerate(texts, 1)))

    sent, clauses = draft(2, AUDIT, DATA, LAW), ("Fees may rise.", AUDIT, DATA, LAW)

    assert concealed(sent, draft(3, *clauses)) == ["{+1 Fees may rise.+}"]
    assert concealed(sent, draft(4, *clauses))[1:] == ["[-2-]", "{+4+}"]


def test_saving_in_another_format_is_no_change():
    sent = read('1. The "Fee" is non-refundable - always.', paragraph("2. ", PAY[0], *OURS, PAY[1]))
    text = f"1.  The “Fee” is\xa0non\u2011refundable – always.\r\n\r\n2. {'60'.join(PAY)}\r\n"

    assert found(sent, document_from_text(text)) == [("accepted", False)]


def test_chinese_is_compared_by_the_character():
    sent, returned = (
        document_from_text(f"第一条 乙方{verb}转让本合同。") for verb in ("不得", "得")
    )

    assert concealed(sent, returned) == ["[-不-]"]


def test_a_hyphen_between_figures_counts_in_any_format():
    assert concealed(read("5-10".join(PAY)), document_from_text("510".join(PAY)))


def test_a_header_that_is_never_shown_may_be_dropped():
    def draft(settings):
        link = f'xmlns:r="{word.OPEN_XML}/officeDocument/2006/relationships" r:id="header"'
        section = f'<w:sectPr><w:headerReference w:type="first" {link}/>{settings}</w:sectPr>'
        return read(paragraph(LAW, properties=section), header=paragraph("Draft"))

    assert concealed(draft(""), read(LAW)) == []
    assert concealed(draft("<w:titlePg/>"), read(LAW)) == ["[-Draft-]"]


def test_in_another_format_a_header_is_a_change_only_if_its_words_are_new():
    sent, footer = read(DATA, LAW, footer=paragraph("Draft for review")), "Draft for review"
    printed = document_from_text(f"{DATA}\n\n{footer}\n\n{LAW}")
    stamped = replace(printed, caveats=(Caveat("margin", footer), Caveat("margin", "Fees vary")))

    assert concealed(sent, stamped) == ["{+Fees vary+}"]


def test_a_printed_mark_of_a_note_is_no_change():
    sent = read(paragraph(DATA, word.reference(1)), footnotes=word.note(1, LAW))

    assert not found(sent, document_from_text(f"{DATA}1\n\n1 {LAW}"))
    assert concealed(sent, document_from_text(f"{DATA} 1\n\n1 {LAW}"))


VOCABULARY = {
    " ": "the Supplier Customer shall not pay fees of any data within 30 days may it".split(),
    "": list("甲乙方应当不得支付费用数据三十日内可以解除合同的"),
}


def negotiation(seed):
    """What was sent, the same after an honest answer, and after one more edit with no tracking."""
    chance = random.Random(seed)
    space = chance.choice(list(VOCABULARY))

    def words(least, most):
        chosen = chance.choices(VOCABULARY[space], k=chance.randint(least, most))
        return "".join(each + space for each in chosen)

    def split(text):
        cut = chance.randint(0, len(text))
        return word.runs(text[:cut], text[cut:])

    sent, returned, plain = [], [], []
    for _ in range(chance.randint(2, 12)):
        sent.append([]), returned.append([])
        for _ in range(chance.randint(1, 4)):
            text, old, new, counter = words(4, 14), words(0, 4), words(0, 9), words(1, 4)
            ours = mark("del", old) + mark("ins", new)
            theirs = mark("ins", counter, by="Them")
            struck = mark("del", old) + mark("ins", mark("del", new, by="Them"))
            answers = [split(old), split(new), ours, struck, struck + theirs, split(old) + theirs]
            is_asked = not plain or chance.random() < 0.5
            if not is_asked:
                answers = [split(old), split(old), mark("del", old, by="Them") + theirs]
            sent[-1] += [text, ours if is_asked else word.run(old)]
            plain.append((len(returned) - 1, len(returned[-1]), text))
            returned[-1] += [split(text), chance.choice(answers)]
        for _ in range(chance.choice([0, 0, 1, 2])):
            text, (kind, back) = words(3, 12), chance.choice([("ins", "del"), ("del", "ins")])
            undone = (
                mark("ins", mark("del", text, by="Them"))
                if kind == "ins"
                else mark(back, text, by="Them")
            )
            sent.append([mark(kind, text)])
            returned.append([chance.choice([mark(kind, text), split(text), word.run(""), undone])])
        if chance.random() < 0.2:
            returned.append([mark("ins", words(3, 12), by="Them")])
    honest = read(*(paragraph(*each) for each in returned))
    line, at, text = chance.choice(plain)
    tokens = text.split() if space else list(text)
    cut = chance.randrange(1, len(tokens) - 1)
    tokens[cut : cut + chance.randint(0, 1)] = [chance.choice(["never", "7", "毋"])]
    returned[line][at] = "".join(each + space for each in tokens)
    return read(*(paragraph(*e) for e in sent)), honest, read(*(paragraph(*e) for e in returned))


def test_any_untracked_edit_is_found_and_none_where_there_is_none():
    outcomes = Counter()
    for seed in range(25):
        sent, honest, sly = negotiation(seed)
        outcomes.update(outcome for outcome, _ in found(sent, honest))

        assert not concealed(sent, honest), seed
        assert re.search(r"\{\+[^}]*(never|7|毋)", "".join(concealed(sent, sly))), seed
    assert len(outcomes) == 5


# The team


SLY = read(paying("60"), DATA.replace("not ", ""), LAW)
OPEN = read(paying("60"), paragraph(DATA, mark("ins", " It may keep it.", by="Them")), LAW)


def second_round(returned, model, id=None, **options):
    return stretto.run(
        contract, Matter(returned, PLAYBOOK, previous=SENT, **options), model=model, id=id
    )


@pytest.mark.parametrize(
    ("returned", "verdict"),
    [(OPEN, "APPROVE"), (SLY, "NEEDS_DISCUSSION"), (SENT, "NEEDS_DISCUSSION")],
)
def test_no_model_can_approve_what_is_untracked_or_still_pending(returned, verdict):
    assert second_round(returned, lawyer()).output.verdict == verdict


@pytest.mark.parametrize(("language", "word"), [("en", "without tracking"), ("zh", "未留")])
def test_an_untracked_change_is_named_first_in_every_format(language, word):
    result = second_round(SLY, lawyer(), language=language)
    shown = formats.document(result.output, result)
    data = json.loads(formats.json_report(result.output, result))

    assert word in shown.verdict.text and word in re.split("[.。]", data["summary"])[0]
    assert data["round"]["changes"][0]["untracked"]
    for text in (to_markdown(shown), formats.html_page(result.output, result)):
        assert re.search("<del>(.*?)</del>", text)[1] == "not"


def test_a_harmful_change_is_judged_from_the_shared_prefix_and_answered_in_the_redline():
    data = word_file(
        paying(*OURS), paragraph(DATA, mark("ins", " It may keep it.", by="Them")), paragraph(LAW)
    )
    model = lawyer(changes=[{"judgements": [issue(None, change=2, severity="high")]}])

    report = second_round(document_from_bytes(data, "back.docx"), model).output

    assert len({request.messages[0].text for request in model.requests}) == 1
    assert "{+It may keep it.+}" in asked(model, "changes")[0]
    assert (report.verdict, report.findings[0].clause) == ("REQUEST_CHANGES", 2)
    marked = word.part(formats.redline(report, data, "Us"))
    inserted = [
        (e.get(word.W + "author"), "".join(e.itertext())) for e in marked.iter(word.W + "ins")
    ]
    assert [author for author, _ in inserted] == ["Us", "Them", "Us"]
    assert inserted[1][1] == " It may keep it."


@pytest.mark.parametrize("reply", [fail(), [{"judgements": []}]])
def test_a_change_that_was_not_judged_bars_approval(reply):
    result = second_round(OPEN, lawyer(changes=reply))

    assert result.output.verdict == "NEEDS_DISCUSSION"
    assert "No model judged 1 change" in formats.json_report(result.output, result)


def test_a_resume_judges_what_failed():
    second_round(OPEN, lawyer(changes=fail()), id="round")
    model = lawyer()

    result = second_round(OPEN, model, id="round")

    assert (result.status, result.output.verdict) == (Status.OK, "APPROVE")
    assert [request.agent for request in model.requests] == ["changes"]


def test_a_small_model_judges_no_change():
    model = lawyer(Profile(small=True))

    report = second_round(OPEN, model).output

    assert len(report.round.unjudged) == 1 and report.verdict == "NEEDS_DISCUSSION"


def test_a_served_request_takes_the_draft_that_was_sent():
    request = Submission(text=DATA.replace("not ", ""), previous=DATA)

    result = stretto.run(contract, team.read_request(request), model=lawyer())

    assert len(result.output.round.untracked) == 1
    assert "cannot hold tracked changes" in formats.json_report(result.output, result)

"""The second round as people read it."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import get_args

from stretto.report import Block, Card, Fields, Paragraph, Quote, Section, Span
from stretto.report.document import SEVERITY_TONES, Tone
from stretto.report.translation import N_, Language, gettext, listed, ngettext, with_aside
from stretto.teams.contract.documents.model import Clause
from stretto.teams.contract.report import Change, Outcome, Report, Round, Segment

_OUTCOMES: dict[Outcome, tuple[str, str, Tone]] = {
    "refused": (N_("refused"), N_("They went back to the earlier words"), "bad"),
    "changed": (N_("changed"), N_("They changed what you asked for"), "warn"),
    "pending": (N_("pending"), N_("It is still a tracked change, and is not agreed"), "info"),
    "accepted": (N_("accepted"), N_("They accepted it"), "good"),
}
_MARKS = {"same": "{}", "deleted": "[-{}-]", "inserted": "{{+{}+}}"}


def marked_text(segments: Sequence[Segment]) -> str:
    """As `git diff --word-diff` writes it."""
    return "".join(
        _MARKS[span.style or "same"].format(span.text) for span in _spans(segments)
    ).strip()


def sections(report: Report, place: Callable[[Clause, Language], str]) -> list[Section]:
    if not (round := report.round):
        return []
    language = report.language

    def card(change: Change) -> Card:
        if change.clause:
            return _card(report, change, place(report.document.clause(change.clause), language))
        return _card(report, change, gettext(language, "Header or footer"))

    tracked = [change for change in round.changes if not change.untracked]
    requests = [c for outcome in _OUTCOMES for c in round.changes if c.outcome == outcome]
    return [
        Section(gettext(language, "Untracked changes"), list(map(card, round.untracked))),
        Section(
            gettext(language, "Their new changes"), [card(c) for c in tracked if not c.outcome]
        ),
        Section(gettext(language, "Your requests"), [card(c) for c in requests if not c.untracked]),
    ]


def summary(report: Report, round: Round) -> Iterator[str]:
    """What came back, and then what the comparison could not tell."""
    language, outcomes = report.language, Counter(change.outcome for change in round.changes)
    if untracked := len(round.untracked):
        yield ngettext(
            language,
            "{n} change was made without tracking.",
            "{n} changes were made without tracking.",
            untracked,
        )
    if not round.changes:
        yield gettext(language, "The text is the same as in {name}.", name=round.previous)
    else:
        counts = (
            gettext(language, "{n} {severity}", n=n, severity=gettext(language, _OUTCOMES[name][0]))
            for name in get_args(Outcome)
            if (n := outcomes[name])
        )
        asked = ngettext(language, "{n} request", "{n} requests", outcomes.total() - outcomes[None])
        yield gettext(
            language,
            "Against {name}: {requests}, and {changes}.",
            name=round.previous,
            requests=with_aside(language, asked, listed(language, counts)),
            changes=ngettext(language, "{n} new change", "{n} new changes", outcomes[None]),
        )
    if round.author:
        yield gettext(language, "Your requests are the changes by {name}.", name=round.author)
    if report.document.format != "docx":
        yield gettext(
            language,
            "The returned file's format cannot hold tracked changes, so any wording that neither "
            "draft had counts as untracked. Ask for the Word file.",
        )
    if unjudged := len(round.unjudged):
        yield ngettext(
            language,
            "No model judged {n} change, so read it yourself.",
            "No model judged {n} changes, so read them yourself.",
            unjudged,
        )
    if round.unread:
        yield gettext(language, "A part of {name} could not be compared.", name=round.previous)


def _card(report: Report, change: Change, place: str) -> Card:
    language = report.language
    if change.untracked:
        label, tone = gettext(language, "untracked"), SEVERITY_TONES["critical"]
    elif change.outcome:
        label, tone = gettext(language, _OUTCOMES[change.outcome][0]), _OUTCOMES[change.outcome][2]
    else:
        label, tone = gettext(language, "tracked"), SEVERITY_TONES[change.severity or "medium"]
    return Card(
        message=_what_happened(change, language),
        place=place,
        label=label,
        tone=tone,
        note=listed(language, change.authors),
        blocks=list(_details(change, report)),
        is_heading=True,
    )


def _what_happened(change: Change, language: Language) -> str:
    if change.moved:
        return gettext(language, "Moved from {place}", place=change.sent_as)
    if change.in_your_name:
        return gettext(language, "Made to look like a tracked change of yours")
    if change.outcome and (change.outcome == "changed" or not change.untracked):
        return gettext(language, _OUTCOMES[change.outcome][1])
    kinds = {segment.kind for segment in change.concealed or change.difference} - {"same"}
    if kinds == {"inserted"}:
        return gettext(language, "Words were added")
    if kinds == {"deleted"}:
        return gettext(language, "Words were deleted")
    return gettext(language, "Words were changed")


def _details(change: Change, report: Report) -> Iterator[Block]:
    language, shown = report.language, {}
    if change.concealed:
        shown[change.concealed] = gettext(language, "Without tracking")
    if change.request:
        shown[change.request] = gettext(language, "You asked for")
    if change.difference and change.outcome != "refused":
        shown.setdefault(change.difference, gettext(language, "Against what you sent"))
    for segments, label in shown.items():
        if len(shown) > 1 or change.outcome == "refused":
            yield Paragraph(label, "muted")
        yield Quote(tuple(_spans(segments)), report.document.language)
    if not shown:
        yield Quote(change.returned, report.document.language)
    if change.severity:
        rating = Span(gettext(language, change.severity), tone=SEVERITY_TONES[change.severity])
        yield Fields(
            [
                (gettext(language, "Your risk"), rating),
                (gettext(language, "Why"), change.assessment),
            ]
        )
    elif change.needs_judging:
        yield Paragraph(gettext(language, "No model judged this change."), "warn")


def _spans(segments: Sequence[Segment]) -> Iterator[Span]:
    """A mark ends with its last word, and the space after it stays plain."""
    for segment in segments:
        if segment.kind == "same":
            yield Span(segment.text)
        else:
            words = segment.text.rstrip()
            yield from (Span(words, segment.kind), Span(segment.text[len(words) :]))

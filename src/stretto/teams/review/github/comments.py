"""A finding, as a comment on its line."""

import re

from stretto.documents.markdown import code_block, code_span, escaped_line
from stretto.documents.printing import printable
from stretto.teams.review.change import SourceFile
from stretto.teams.review.findings import Finding, Fix, Proof
from stretto.teams.review.github.bodies import MAX_BODY, without_mentions
from stretto.teams.review.github.markers import key_of, marker
from stretto.teams.review.language import Language, say
from stretto.teams.review.views.wording import further_claims

MAX_PART = 3_000

_HUNK = re.compile(r"^@@ -[\d,]+ \+(\d+)(?:,(\d+))? @@", re.MULTILINE)


def hunks_of(patch: str | None, file: SourceFile | None) -> list[range]:
    """The lines on the new side that GitHub lets a comment be on."""
    hunks = [range(int(s), int(s) + int(n or 1)) for s, n in _HUNK.findall(patch or "")]
    if file and file.whole and file.line_end in (None, "\r"):
        # After a lone CR, GitHub's line numbers are not those of the findings.
        lines = file.whole.split("\n")
        ours = [line.rstrip() for hunk in hunks for line in lines[hunk.start - 1 : hunk.stop - 1]]
        theirs = [line[1:].rstrip() for line in (patch or "").split("\n") if line[:1] in (" ", "+")]
        return hunks if ours == theirs else []
    return hunks


def comment_on(
    finding: Finding, hunks: list[range], file: SourceFile | None, language: Language
) -> dict[str, object] | None:
    """None if its line is outside GitHub's diff."""
    if (hunk := next((hunk for hunk in hunks if finding.line in hunk), None)) is None:
        return None
    body = without_mentions("\n\n".join(filter(None, _paragraphs(finding, language))))
    place: dict[str, object] = {"path": finding.file, "line": finding.line, "side": "RIGHT"}
    if fix := finding.fix:
        suggests = _can_be_suggested(fix, finding.line, hunk, file)
        block = code_block(fix.text, "suggestion") if suggests else code_block(fix.patch, "diff")
        if len(body) + len(block) > MAX_BODY:  # Half of a fix would do harm.
            block = say(language, "The fix is too long to show here.")
        elif suggests:
            place["line"] = fix.last_line
            if fix.line < fix.last_line:
                place |= {"start_line": fix.line, "start_side": "RIGHT"}
        tested = [say(language, "The reproduction passes with this fix.")] * fix.is_tested
        body = "\n\n".join([body, block, *tested])
    key = key_of(finding)
    return place | {"body": f"{marker('finding', key)}\n{body}\n\nStretto {code_span(key)}"}


def _can_be_suggested(fix: Fix, line: int, hunk: range, file: SourceFile | None) -> bool:
    """A click commits the block's text, as UTF-8, in place of the lines that the comment is on."""
    is_utf_8 = file is None or re.sub("[-_]", "", file.encoding).startswith(("utf8", "ascii"))
    return (
        hunk.start <= fix.line <= line <= fix.last_line < hunk.stop
        and printable(fix.text) == fix.text
        and is_utf_8
    )


def _paragraphs(finding: Finding, language: Language) -> list[str]:
    severities = {
        "critical": say(language, "critical"),
        "high": say(language, "high"),
        "medium": say(language, "medium"),
        "low": say(language, "low"),
    }
    labels = ", ".join(code_span(label[:200]) for label in (finding.cwe, finding.rule) if label)
    message = escaped_line(_clipped(finding.message, language))
    advice = escaped_line(_clipped(finding.suggestion, language))
    return [
        f"**{severities[finding.severity]}**{labels and f' ({labels})'}: {message}",
        *(escaped_line(_clipped(claim, language)) for claim in further_claims(finding, language)),
        *(_proof(finding.proof, language) if finding.proof else ()),
        advice and say(language, "Fix: {advice}", advice=advice),
    ]


def _proof(proof: Proof, language: Language) -> list[str]:
    parts = [
        (say(language, "Reproduced by running:"), proof.input),
        (say(language, "The documented example gives:"), proof.expected),
        (say(language, "Before the change:"), proof.before),
        (say(language, "After the change:"), proof.after),
    ]
    return [
        f"{title}\n{code_block(_clipped(text, language))}"
        for title, text in parts
        if text is not None
    ]


def _clipped(text: str, language: Language) -> str:
    text = printable(text)
    if len(text) <= MAX_PART:
        return text
    note = say(language, "({count} more characters are cut)", count=len(text) - MAX_PART)
    return f"{text[:MAX_PART]} {note}"

"""Posts a review on a pull request.

Each post starts with a hidden marker, so that a later run updates the summary, adds only the
findings that are new, and marks those that are fixed.
"""

import hashlib
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from stretto.documents.printing import printable
from stretto.report.markdown import code_block, code_span, escaped_line
from stretto.report.translation import N_, Language, gettext
from stretto.teams.review.change import Change, SourceFile
from stretto.teams.review.findings import Finding, Fix, Proof
from stretto.teams.review.history import earlier_of
from stretto.teams.review.hosts import host_of
from stretto.teams.review.hosts.client import NOT_OFFERED, HostError
from stretto.teams.review.hosts.markup import (
    KEY,
    Marker,
    State,
    defused,
    marker,
    marker_in,
    start_of,
    state_in,
    state_line,
)
from stretto.teams.review.hosts.protocol import Comment, Host, Post, PullRequest
from stretto.teams.review.report import Report
from stretto.teams.review.secrets.masking import markdown_without_secrets, without_secrets
from stretto.teams.review.views import further_claims

# GitHub takes 65,536 characters. The rest is room for a marker and for notes.
MAX_BODY = 60_000
MAX_PART = 3_000
MAX_LISTED = 10
MAX_RECEIPTS = 50

_HUNK = re.compile(r"^@@ -[\d,]+ \+(\d+)(?:,(\d+))? @@", re.MULTILINE)


def post_review(
    pull: PullRequest,
    report: Report,
    change: Change,
    summary: str,
    tell: Callable[[str], None],
    conditions: str = "",
) -> str:
    """Returns a line that says what was posted. `summary` is the report as Markdown."""
    host = host_of(pull, tell)
    host.api.require_token()
    # A post cannot be taken back, so it is redacted here whatever the caller has done.
    summary = markdown_without_secrets(summary, report, change)
    return _Posting(host, without_secrets(report, change), change, summary, conditions).post()


def posted_state(host: Host) -> State:
    """That of the last summary. A forged one would switch the review off, so doubt gives none."""
    try:
        summary = _last_summary(host) if host.api.has_token else None
        if summary is None:
            return State()
        if host.is_untouched(summary):
            return state_in(summary.body)
        reason = "Someone else may have edited its summary."
    except HostError as error:
        reason = str(error)
    host.api.tell(f"The last review on {host.pull} is not used. {reason}")
    return State()


def _last_summary(host: Host) -> Post | None:
    return next((p for p in reversed(host.summaries()) if _marker_of(p).kind == "summary"), None)


def _marker_of(post: Post) -> Marker:
    return marker_in(post.body) or Marker("", "")


class _Posting:
    def __init__(
        self, host: Host, report: Report, change: Change, summary: str, conditions: str
    ) -> None:
        self._host, self._pull, self._report, self._summary = host, host.pull, report, summary
        self._state = State(conditions, earlier_of(report, change))
        self._language = report.language
        self._sources = {file.path: file for file in change.files}
        # Listed first: if the head is still ours after that, these patches are of our commit.
        self._files = {file.filename: file for file in host.files()}
        self._newest = host.details().head
        self._is_stale = self._newest != self._pull.head
        self._earlier = _last_summary(host)
        self._receipts = state_in(self._earlier.body).receipts if self._earlier else ()
        posted = ascii((self._pull.head, summary, [key_of(f) for f in report.findings]))
        self._receipt = hashlib.sha256(posted.encode()).hexdigest()[:12]

    def post(self) -> str:
        """The summary goes last, so that the next run finishes whatever a crash left undone."""
        host, pull, earlier, language = self._host, self._pull, self._earlier, self._language
        if self._receipt in self._receipts:
            return gettext(language, "Nothing was posted: {pull} has had this review.", pull=pull)
        if self._is_stale and earlier and _marker_of(earlier).key == self._newest:
            return gettext(
                language, "Nothing was posted: {pull} has a review of a newer commit.", pull=pull
            )
        posts = [post for post in host.comments() if _marker_of(post).kind == "finding"]
        fixed = self._mark_fixed(posts)
        known = {_marker_of(post).key for post in posts}
        new = [
            (finding, self._comment(finding))
            for finding in self._report.findings
            if finding.counts and finding.severity != "low" and key_of(finding) not in known
        ]
        comments = [comment for _, comment in new if comment]
        unplaced = [finding for finding, comment in new if not comment]
        refused = host.add_comments(comments, self._cover(comments, unplaced)) if comments else []
        unplaced += [finding for finding, comment in new if comment in refused]
        added = len(comments) - len(refused)

        body = self._body(unplaced, is_final=not refused)
        is_update = bool(earlier and self._rewrite(earlier, body))
        if not is_update and (earlier or not (added and host.has_reviews)):
            host.add_summary(body)
        done = (
            N_("Updated the review on {pull}.") if is_update else N_("Posted a review on {pull}.")
        )
        counts = [gettext(language, "New comments: {count}.", count=added)]
        counts += [gettext(language, "Marked as fixed: {count}.", count=fixed)] * bool(fixed)
        return " ".join([gettext(language, done, pull=pull), *counts, *self._caveats(unplaced)])

    # The summary

    def _cover(self, comments: list[Comment], unplaced: list[Finding]) -> str:
        """The text above a review's comments. The first review's is the summary."""
        if not self._earlier:
            return self._body(unplaced, is_final=True)
        note = gettext(
            self._language,
            "New findings: {count}. The summary of the earlier review is up to date.",
            count=len(comments),
        )
        return f"{marker('more', self._pull.head)}\n{note}"

    def _body(self, unplaced: list[Finding], *, is_final: bool) -> str:
        """`unplaced` are the findings that should have a comment of their own, and have none."""
        commit = self._pull.head
        receipts = (*self._receipts, *[self._receipt] * is_final)[-MAX_RECEIPTS:]
        state = state_line(replace(self._state, receipts=receipts))
        text, room = defused(self._summary.strip()), MAX_BODY - len(state)
        if len(text) > room:
            text = _shortened(text, room, self._report, unplaced)
        at = gettext(self._language, "Reviewed at commit {commit}.", commit=code_span(commit[:7]))
        notes = " ".join([at, *self._caveats(unplaced)])
        return f"{marker('summary', commit)}\n{state}\n{text}\n\n{notes}"

    def _caveats(self, unplaced: list[Finding]) -> Iterator[str]:
        language = self._language
        if unplaced:
            yield gettext(
                language, "Findings with no comment on their line: {count}.", count=len(unplaced)
            )
        if self._is_stale:
            yield gettext(language, "The pull request has newer commits, which were not reviewed.")

    def _rewrite(self, summary: Post, body: str) -> bool:
        try:
            if summary.body != body:
                self._host.edit_summary(summary, body)
        except HostError as error:
            if error.status not in (403, 422, *NOT_OFFERED):
                raise
            self._host.api.tell(f"The summary cannot be updated, so it is posted anew. {error}")
            return False
        return True

    # Comments

    def _mark_fixed(self, posts: list[Post]) -> int:
        """Their markers change too, so a bug that comes back gets a new comment."""
        findings = {key_of(finding): finding for finding in self._report.fixed}
        for finding in self._report.findings:
            findings.pop(key_of(finding), None)
        fixed = {post: findings[key] for post in posts if (key := _marker_of(post).key) in findings}
        try:
            if fixed:
                self._host.resolve(list(fixed))
        except HostError as error:
            self._host.api.tell(f"The threads of fixed findings stay unresolved. {error}")
        commit = code_span(self._pull.head[:7])
        note = gettext(self._language, "Fixed as of commit {commit}.", commit=commit)
        for post, finding in fixed.items():
            text = defused(f"**{note}**\n\n~~{_prose(finding.message, self._language)}~~")
            self._host.edit_comment(post, f"{marker('fixed', key_of(finding))}\n{text}")
        return len(fixed)

    def _comment(self, finding: Finding) -> Comment | None:
        """On the first of its places that is in the host's diff."""
        if self._is_stale:  # The lines may have moved, and a comment on the wrong one misleads.
            return None
        own = finding.file, finding.line
        places = [own, *((p.file, p.line) for p in finding.places if not p.in_base)]
        for path, line in places:
            file = self._files.get(path)
            hunks = hunks_of(file.patch, self._sources.get(path)) if file else []
            if file and (hunk := next((hunk for hunk in hunks if line in hunk), None)):
                break
        else:
            return None
        others = [place for place in dict.fromkeys(places) if place != (path, line)]
        text = "\n\n".join(filter(None, _paragraphs(finding, others, self._language)))
        replaces = None
        if fix := finding.fix:
            lines, syntax = range(fix.line, fix.last_line + 1), None
            if (path, line) == own and _can_be_suggested(fix, line, hunk, self._sources.get(path)):
                syntax = self._host.suggestion_syntax(line, lines)
            block = code_block(fix.text, syntax) if syntax else code_block(fix.patch, "diff")
            if len(defused(f"{text}\n\n{block}")) > MAX_BODY:  # Half of a fix would do harm.
                block = gettext(self._language, "The fix is too long to show here.")
            elif syntax:
                replaces = lines
            tested = gettext(self._language, "The reproduction passes with this fix.")
            text = "\n\n".join([text, block, *[tested] * fix.is_tested])
        key, text = key_of(finding), start_of(defused(text), MAX_BODY)[0]
        body = f"{marker('finding', key)}\n{text}\n\nStretto {code_span(key)}"
        return Comment(file=file, line=line, body=body, replaces=replaces)


def key_of(finding: Finding) -> str:
    if finding.fingerprint and re.fullmatch(KEY, finding.fingerprint, re.ASCII):
        return finding.fingerprint
    text = finding.fingerprint or f"{finding.file}\n{finding.message}\n{finding.quote}"
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]


def _shortened(text: str, room: int, report: Report, unplaced: Sequence[Finding]) -> str:
    """What is said nowhere else on the pull request goes before the rest of the report."""
    language = report.language
    lines = [
        f"- {code_span(f'{finding.file}:{finding.line}')} {escaped_line(finding.message[:200])}"
        for finding in unplaced
    ]
    listed, unlisted = start_of(defused("\n".join(lines)), room * 2 // 3)
    start, left_out = start_of(text, room - len(listed))
    note = gettext(
        language,
        "This report is cut to fit the size limit, by {count} lines. "
        "The output of the command has all of it.",
        count=left_out,
    )
    # Left open, a folded section would hide the note.
    unclosed = re.findall(r"(?m)^</?details>", start)[-1:] == ["<details>"]
    blocks = [start, *["</details>"] * unclosed, "---", f"**{note}**"]
    if failed := sum(entry.state == "failed" for entry in report.coverage):
        blocks.append(gettext(language, "Files that went unread: {count}.", count=failed))
    if unplaced:
        blocks += [gettext(language, "These findings have no comment on their line:"), listed]
    if unlisted:
        blocks.append(gettext(language, "And {count} more.", count=unlisted))
    return "\n\n".join(blocks)


def hunks_of(patch: str | None, file: SourceFile | None) -> list[range]:
    """The lines on the new side that the host lets a comment be on."""
    hunks = [range(int(s), int(s) + int(n or 1)) for s, n in _HUNK.findall(patch or "")]
    if file and file.whole and file.line_end in (None, "\r"):
        # After a lone CR, the host's line numbers are not those of the findings.
        lines = file.whole.split("\n")
        ours = [line.rstrip() for hunk in hunks for line in lines[hunk.start - 1 : hunk.stop - 1]]
        theirs = [line[1:].rstrip() for line in (patch or "").split("\n") if line[:1] in (" ", "+")]
        return hunks if ours == theirs else []
    return hunks


def _can_be_suggested(fix: Fix, line: int, hunk: range, file: SourceFile | None) -> bool:
    """A click commits the block's text, as UTF-8, in place of the fix's lines."""
    is_utf_8 = file is None or re.sub("[-_]", "", file.encoding).startswith(("utf8", "ascii"))
    return (
        fix.is_one_edit
        and hunk.start <= fix.line <= line <= fix.last_line < hunk.stop
        and printable(fix.text) == fix.text
        and is_utf_8
    )


def _paragraphs(finding: Finding, others: list[tuple[str, int]], language: Language) -> list[str]:
    labels = ", ".join(code_span(label[:200]) for label in (finding.cwe, finding.rule) if label)
    message, advice = _prose(finding.message, language), _prose(finding.suggestion, language)
    reason = _prose(finding.reason, language)
    places = ", ".join(code_span(f"{path}:{line}") for path, line in others[:MAX_LISTED])
    return [
        f"**{gettext(language, finding.severity)}**{labels and f' ({labels})'}: {message}",
        *(_prose(claim, language) for claim in further_claims(finding, language)[:MAX_LISTED]),
        places and f"{gettext(language, 'Also at:')} {places}",
        reason and gettext(language, "Verifier: {reason}", reason=reason),
        *(_proof(finding.proof, language) if finding.proof else ()),
        advice and gettext(language, "Fix: {advice}", advice=advice),
    ]


def _proof(proof: Proof, language: Language) -> list[str]:
    parts = [
        (gettext(language, "Reproduced by running:"), proof.input),
        (gettext(language, "The documented example gives:"), proof.expected),
        (gettext(language, "Before the change:"), proof.before),
        (gettext(language, "After the change:"), proof.after),
    ]
    return [
        f"{title}\n{code_block(_clipped(text, language))}"
        for title, text in parts
        if text is not None
    ]


def _prose(text: str, language: Language) -> str:
    return escaped_line(_clipped(text, language))


def _clipped(text: str, language: Language) -> str:
    text = printable(text)
    if len(text) <= MAX_PART:
        return text
    note = gettext(language, "({count} more characters are cut)", count=len(text) - MAX_PART)
    return f"{text[:MAX_PART]} {note}"

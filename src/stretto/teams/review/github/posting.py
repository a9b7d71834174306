"""Posts a review on a pull request.

Each post starts with a hidden marker, so that a later run updates the summary and adds only the
findings that are new.
"""

import hashlib
import re
from collections.abc import Callable, Iterator, Sequence
from time import sleep
from typing import Literal, NamedTuple

from stretto.documents.printing import printable
from stretto.report.markdown import code_block, code_span, escaped_line
from stretto.report.translation import N_, Language, gettext
from stretto.teams.review.change import Change, SourceFile
from stretto.teams.review.findings import Finding, Fix, Proof
from stretto.teams.review.github.api import (
    NOT_OFFERED,
    ChangedFile,
    Client,
    GitHubError,
    NoResponse,
    Post,
    Pull,
    PullRequest,
    User,
    Viewer,
    require_token,
)
from stretto.teams.review.report import Report
from stretto.teams.review.secrets.masking import markdown_without_secrets, without_secrets
from stretto.teams.review.views import further_claims

INVALID = 422
# GitHub can finish a review after its gateway has given up on it.
SECONDS_TO_APPEAR = 5

ACTIONS_LOGIN = "github-actions[bot]"
_KEY = r"[\w:./]{0,128}"
# Only at the very start, where no quoted code can be.
_MARKER = re.compile(rf"<!-- stretto:(summary|finding|more) ({_KEY}) -->", re.ASCII)

_HUNK = re.compile(r"^@@ -[\d,]+ \+(\d+)(?:,(\d+))? @@", re.MULTILINE)
# GitHub takes 65,536 characters. The rest is room for a marker and for notes.
MAX_BODY = 60_000
MAX_PART = 3_000

_ZERO_WIDTH_SPACE = "\u200b"
_FENCE = re.compile(r"( *)(`{3,}(?=[^`]*$)|~{3,})")
# GitHub looks for mentions after it has resolved backslashes and entities, so neither stops one.
_PROSE = re.compile(
    r"\\[\\`]|(`++).+?(?<!`)\1(?!`)|`++|&#8203;"
    r"|(?P<sign>(?:@|&commat;)(?=[^\s\u200b])|#(?=\d|x[0-9a-f]+;)|&num;|GH-(?=\d))",
    re.IGNORECASE,
)


Comment = dict[str, object]


class _Marked(NamedTuple):
    """A post of an earlier run."""

    id: int
    kind: str
    key: str
    """A finding's fingerprint, or the commit that a review is of."""
    body: str


def post_review(
    pull: PullRequest, report: Report, change: Change, summary: str, tell: Callable[[str], None]
) -> str:
    """Returns a line that says what was posted. `summary` is the report as Markdown."""
    require_token()
    # A post cannot be taken back, so it is redacted here whatever the caller has done.
    summary = markdown_without_secrets(summary, report, change)
    return _Posting(Client(pull, tell), without_secrets(report, change), change, summary).post()


class _Posting:
    def __init__(self, api: Client, report: Report, change: Change, summary: str) -> None:
        self._api, self._pull, self._report, self._summary = api, api.pull, report, summary
        self._files = {file.path: file for file in change.files}
        # Listed first: if the head is still ours after that, these patches are of our commit.
        listed = api.get_all(f"{api.pull.path}/files", list[ChangedFile])
        self._hunks = {f.filename: hunks_of(f.patch, self._files.get(f.filename)) for f in listed}
        self._details = api.get(api.pull.path, Pull)
        self._is_stale = self._details.head != api.pull.head
        self._reviews = _own_posts(api, "reviews", self._details)

    def post(self) -> str:
        language, pull = self._report.language, self._pull
        earlier = next((r for r in reversed(self._reviews) if r.kind == "summary"), None)
        if self._is_stale and earlier and earlier.key == self._details.head:
            return gettext(
                language, "Nothing was posted: {pull} has a review of a newer commit.", pull=pull
            )
        known = {post.key for post in _own_posts(self._api, "comments", self._details)}
        new = [f for f in self._report.findings if f.counts and key_of(f) not in known]
        placed = [(finding, self._comment(finding)) for finding in new]
        comments = [comment for _, comment in placed if comment]
        body = self._body([finding for finding, comment in placed if not comment])

        is_update = bool(earlier and (earlier.body == body or self._rewrite(earlier.id, body)))
        if is_update:
            note = gettext(
                language,
                "New findings: {count}. The summary of the earlier review is up to date.",
                count=len(comments),
            )
            body = f"{_marker('more', pull.head)}\n{note}"
        if comments and (error := self._rejection(body, comments)):
            # GitHub takes all of the comments or none, and does not say which one is invalid.
            self._api.tell(f"{error} The findings go into the summary instead.")
            comments, body = [], self._body(new)
            is_update = bool(earlier and is_update and self._rewrite(earlier.id, body))
        if not comments and not is_update and self._rejection(body, []):
            self._submit(body)  # After a force push, the commit is not in the pull request.
        done = (
            N_("Updated the review on {pull}.") if is_update else N_("Posted a review on {pull}.")
        )
        added = gettext(language, "New comments: {count}.", count=len(comments))
        caveats = self._caveats(len(new) - len(comments))
        return " ".join([gettext(language, done, pull=pull), added, *caveats])

    def _comment(self, finding: Finding) -> Comment | None:
        # After a push the lines may have moved, and a comment on the wrong one misleads.
        hunks = [] if self._is_stale else self._hunks.get(finding.file, [])
        return comment_on(finding, hunks, self._files.get(finding.file), self._report.language)

    def _body(self, unplaced: list[Finding]) -> str:
        """`unplaced` are the findings that count and have no comment of their own."""
        language, commit = self._report.language, self._pull.head
        text = without_mentions(self._summary.strip())
        if len(text) > MAX_BODY:
            text = _shortened(text, self._report, unplaced)
        at = gettext(language, "Reviewed at commit {commit}.", commit=code_span(commit[:7]))
        notes = " ".join([at, *self._caveats(len(unplaced))])
        return f"{_marker('summary', commit)}\n{text}\n\n{notes}"

    def _caveats(self, unplaced: int) -> Iterator[str]:
        language = self._report.language
        if unplaced:
            yield gettext(
                language, "Findings with no comment on their line: {count}.", count=unplaced
            )
        if self._is_stale:
            yield gettext(language, "The pull request has newer commits, which were not reviewed.")

    def _rewrite(self, review: int, body: str) -> bool:
        try:
            self._api.request("PUT", f"{self._pull.path}/reviews/{review}", {"body": body})
        except GitHubError as error:
            if error.status not in (403, INVALID, *NOT_OFFERED):
                raise
            self._api.tell(f"The earlier summary cannot be updated, so it is posted anew. {error}")
            return False
        return True

    def _rejection(self, body: str, comments: list[Comment]) -> GitHubError | None:
        """Submits the review for our commit, and gives the error if GitHub finds it invalid."""
        try:
            self._submit(body, commit_id=self._pull.head, comments=comments)
        except GitHubError as error:
            if error.status != INVALID:
                raise
            return error
        return None

    def _submit(self, body: str, **fields: object) -> None:
        review = {"event": "COMMENT", "body": body, **fields}
        for is_last in (False, True):
            try:
                self._api.request("POST", f"{self._pull.path}/reviews", review)
                return
            except NoResponse:
                self._api.tell("GitHub did not confirm the review. Checking whether it is there.")
                sleep(SECONDS_TO_APPEAR)
                if self._has_appeared(body):
                    return
                if is_last:
                    raise

    def _has_appeared(self, body: str) -> bool:
        earlier, first_line = {review.id for review in self._reviews}, body.partition("\n")[0]
        return any(
            review.id not in earlier and review.body.startswith(first_line)
            for review in _own_posts(self._api, "reviews", self._details)
        )


def _marker(kind: Literal["summary", "finding", "more"], key: str) -> str:
    return f"<!-- stretto:{kind} {key} -->"


def marker_in(body: str) -> tuple[str, str] | None:
    """Its kind and its key."""
    return (found[1], found[2]) if (found := _MARKER.match(body)) else None


def key_of(finding: Finding) -> str:
    if finding.fingerprint and re.fullmatch(_KEY, finding.fingerprint, re.ASCII):
        return finding.fingerprint
    text = finding.fingerprint or f"{finding.file}\n{finding.message}\n{finding.quote}"
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]


def _own_posts(api: Client, kind: Literal["reviews", "comments"], details: Pull) -> list[_Marked]:
    """Oldest first. Anyone can paste a marker, so only the token's own count."""
    marked = [
        (post, found)
        for post in api.get_all(f"{api.pull.path}/{kind}", list[Post])
        if post.state != "PENDING" and (found := marker_in(post.body or ""))
    ]
    own = _own_logins(api, {post.login for post, _ in marked}, details) if marked else set()
    return [
        _Marked(post.id, *found, post.body or "") for post, found in marked if post.login in own
    ]


def _own_logins(api: Client, logins: set[str], details: Pull) -> set[str]:
    try:
        return {api.get("/user", User).login}
    except GitHubError as error:
        if error.status in NOT_OFFERED:  # Not GitHub itself, but a server that knows no identities.
            return logins - {details.author}
        if error.status != 403:
            raise
    # The token is an app's, and so is no user's. No person's name can end like an app's.
    if not any(login.endswith("[bot]") for login in logins - {ACTIONS_LOGIN}):
        return {ACTIONS_LOGIN}
    path = "/../graphql" if api.address.endswith("/v3") else "/graphql"
    try:
        response = api.request("POST", path, {"query": "{ viewer { login } }"})
        return {api.parse(response, Viewer).login.removesuffix("[bot]") + "[bot]"}
    except GitHubError:
        return {ACTIONS_LOGIN}


def _shortened(text: str, report: Report, unplaced: Sequence[Finding]) -> str:
    """What is said nowhere else on the pull request goes before the rest of the report."""
    language = report.language
    lines = [
        f"- {code_span(f'{finding.file}:{finding.line}')} {escaped_line(finding.message[:200])}"
        for finding in unplaced
    ]
    listed, unlisted = start_of(without_mentions("\n".join(lines)), MAX_BODY * 2 // 3)
    start, left_out = start_of(text, MAX_BODY - len(listed))
    note = gettext(
        language,
        "This report is cut to fit GitHub's limit, by {count} lines. "
        "The output of the command has all of it.",
        count=left_out,
    )
    blocks = [start, "---", f"**{note}**"]
    if failed := sum(entry.state == "failed" for entry in report.coverage):
        blocks.append(gettext(language, "Files that went unread: {count}.", count=failed))
    if unplaced:
        blocks += [gettext(language, "These findings have no comment on their line:"), listed]
    if unlisted:
        blocks.append(gettext(language, "And {count} more.", count=unlisted))
    return "\n\n".join(blocks)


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
) -> Comment | None:
    """None if its line is outside GitHub's diff."""
    if (hunk := next((hunk for hunk in hunks if finding.line in hunk), None)) is None:
        return None
    body = without_mentions("\n\n".join(filter(None, _paragraphs(finding, language))))
    place: Comment = {"path": finding.file, "line": finding.line, "side": "RIGHT"}
    if fix := finding.fix:
        suggests = _can_be_suggested(fix, finding.line, hunk, file)
        block = code_block(fix.text, "suggestion") if suggests else code_block(fix.patch, "diff")
        if len(body) + len(block) > MAX_BODY:  # Half of a fix would do harm.
            block = gettext(language, "The fix is too long to show here.")
        elif suggests:
            place["line"] = fix.last_line
            if fix.line < fix.last_line:
                place |= {"start_line": fix.line, "start_side": "RIGHT"}
        tested = [gettext(language, "The reproduction passes with this fix.")] * fix.is_tested
        body = "\n\n".join([body, block, *tested])
    key = key_of(finding)
    return place | {"body": f"{_marker('finding', key)}\n{body}\n\nStretto {code_span(key)}"}


def _can_be_suggested(fix: Fix, line: int, hunk: range, file: SourceFile | None) -> bool:
    """A click commits the block's text, as UTF-8, in place of the lines that the comment is on."""
    is_utf_8 = file is None or re.sub("[-_]", "", file.encoding).startswith(("utf8", "ascii"))
    return (
        hunk.start <= fix.line <= line <= fix.last_line < hunk.stop
        and printable(fix.text) == fix.text
        and is_utf_8
    )


def _paragraphs(finding: Finding, language: Language) -> list[str]:
    labels = ", ".join(code_span(label[:200]) for label in (finding.cwe, finding.rule) if label)
    message = escaped_line(_clipped(finding.message, language))
    advice = escaped_line(_clipped(finding.suggestion, language))
    return [
        f"**{gettext(language, finding.severity)}**{labels and f' ({labels})'}: {message}",
        *(escaped_line(_clipped(claim, language)) for claim in further_claims(finding, language)),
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


def _clipped(text: str, language: Language) -> str:
    text = printable(text)
    if len(text) <= MAX_PART:
        return text
    note = gettext(language, "({count} more characters are cut)", count=len(text) - MAX_PART)
    return f"{text[:MAX_PART]} {note}"


def without_mentions(markdown: str) -> str:
    """Code is left as it is: GitHub finds no mention in it, and people copy it."""

    def defused(match: re.Match[str]) -> str:
        return match[0] + _ZERO_WIDTH_SPACE if match["sign"] else match[0]

    return "\n".join(
        line if fence else _PROSE.sub(defused, line) for line, fence, _ in _fenced_lines(markdown)
    )


def start_of(markdown: str, room: int) -> tuple[str, int]:
    """The whole lines that fit, and how many are left out."""
    kept, closing = [], ""
    for line, _, open_fence in _fenced_lines(markdown):
        room -= len(line) + 1
        if room + 1 < len(open_fence):
            break
        kept.append(line)
        closing = open_fence
    return "\n".join([*kept, closing]).rstrip(), markdown.count("\n") + 1 - len(kept)


def _fenced_lines(markdown: str) -> Iterator[tuple[str, bool, str]]:
    """Each line, whether it is part of a code block, and the fence that is open after it."""
    indent = fence = ""
    for line in markdown.split("\n"):
        if line.strip() and not line.startswith(indent):  # The list item that held it has ended.
            indent = fence = ""
        found = _FENCE.match(line)
        is_code = bool(fence or found)
        if found and not fence:
            indent, fence = found.groups()
        elif found and found[2].startswith(fence) and found[0] == line.rstrip():
            indent = fence = ""
        yield line, is_code, indent + fence

"""Posts a review, and on a re-run only what is new."""

from collections.abc import Callable
from time import sleep

from stretto.teams.review.change import Change
from stretto.teams.review.findings import Finding
from stretto.teams.review.github.api import Api
from stretto.teams.review.github.comments import comment_on, hunks_of
from stretto.teams.review.github.markers import key_of, marker, own_posts
from stretto.teams.review.github.pull import PullRequest, require_token
from stretto.teams.review.github.refusals import NOT_OFFERED, GitHubError, Unanswered
from stretto.teams.review.github.replies import ChangedFile, Pull
from stretto.teams.review.github.summary import summary_body
from stretto.teams.review.language import say
from stretto.teams.review.report import Report
from stretto.teams.review.secrets.redaction import markdown_without_secrets, without_secrets

INVALID = 422
# GitHub can finish a review after its gateway has given up on it.
SECONDS_TO_APPEAR = 5

Comment = dict[str, object]


def post_review(
    pull: PullRequest, report: Report, change: Change, summary: str, tell: Callable[[str], None]
) -> str:
    """Returns a line that says what was posted. `summary` is the report as Markdown."""
    require_token()
    # A post cannot be taken back, so this does not rely on the caller's having redacted it.
    summary = markdown_without_secrets(summary, report, change)
    return _Posting(Api(pull, tell), without_secrets(report, change), change, summary).post()


class _Posting:
    def __init__(self, api: Api, report: Report, change: Change, summary: str) -> None:
        self._api, self._pull, self._report, self._summary = api, api.pull, report, summary
        self._files = {file.path: file for file in change.files}
        # Listed first: if the head is still ours after that, these patches are of our commit.
        listed = api.get_all(f"{api.pull.path}/files", list[ChangedFile])
        self._hunks = {f.filename: hunks_of(f.patch, self._files.get(f.filename)) for f in listed}
        self._details = api.get(api.pull.path, Pull)
        self._is_stale = self._details.head.sha != api.pull.head
        self._reviews = own_posts(api, "reviews", self._details)

    def post(self) -> str:
        language, pull = self._report.language, self._pull
        earlier = next((r for r in reversed(self._reviews) if r.kind == "summary"), None)
        if self._is_stale and earlier and earlier.key == self._details.head.sha:
            return say(
                language, "Nothing was posted: {pull} has a review of a newer commit.", pull=pull
            )
        known = {post.key for post in own_posts(self._api, "comments", self._details)}
        new = [f for f in self._report.findings if f.counts and key_of(f) not in known]
        placed = [(finding, self._comment(finding)) for finding in new]
        comments = [comment for _, comment in placed if comment]
        body = self._body([finding for finding, comment in placed if not comment])

        is_update = bool(earlier and (earlier.body == body or self._rewrite(earlier.id, body)))
        if is_update:
            note = say(
                language,
                "New findings: {count}. The summary of the earlier review is up to date.",
                count=len(comments),
            )
            body = f"{marker('more', pull.head)}\n{note}"
        if comments and not self._submit_unless_invalid(body, comments):
            comments, body = [], self._body(new)
            is_update = bool(earlier and is_update and self._rewrite(earlier.id, body))
        if not comments and not is_update:
            self._submit_alone(body)
        return self._outcome(is_update, len(comments), len(new) - len(comments))

    def _comment(self, finding: Finding) -> Comment | None:
        # After a push the lines may have moved, and a comment on the wrong one misleads.
        hunks = [] if self._is_stale else self._hunks.get(finding.file, [])
        return comment_on(finding, hunks, self._files.get(finding.file), self._report.language)

    def _body(self, unplaced: list[Finding]) -> str:
        return summary_body(
            self._summary, self._report, unplaced, self._pull.head, is_stale=self._is_stale
        )

    def _rewrite(self, review: int, body: str) -> bool:
        try:
            self._api.request("PUT", f"{self._pull.path}/reviews/{review}", {"body": body})
        except GitHubError as error:
            if error.status not in (403, INVALID, *NOT_OFFERED):
                raise
            self._api.tell(f"The earlier summary cannot be updated, so it is posted anew. {error}")
            return False
        return True

    def _submit_unless_invalid(self, body: str, comments: list[Comment]) -> bool:
        try:
            self._submit(body, commit_id=self._pull.head, comments=comments)
        except GitHubError as error:
            if error.status != INVALID:
                raise
            # It takes all of the comments or none, and does not say which one it minds.
            self._api.tell(f"{error} The findings go into the summary instead.")
            return False
        return True

    def _submit_alone(self, body: str) -> None:
        try:
            self._submit(body, commit_id=self._pull.head, comments=[])
        except GitHubError as error:
            if error.status != INVALID:
                raise
            self._submit(body)  # After a forced push, the commit is no part of the pull request.

    def _submit(self, body: str, **fields: object) -> None:
        review = {"event": "COMMENT", "body": body, **fields}
        for is_last in (False, True):
            try:
                self._api.request("POST", f"{self._pull.path}/reviews", review)
                return
            except Unanswered:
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
            for review in own_posts(self._api, "reviews", self._details)
        )

    def _outcome(self, is_update: bool, comments: int, unplaced: int) -> str:
        language, pull = self._report.language, self._pull
        parts = [
            say(language, "Updated the review on {pull}.", pull=pull)
            if is_update
            else say(language, "Posted a review on {pull}.", pull=pull),
            say(language, "New comments: {count}.", count=comments),
        ]
        if unplaced:
            parts.append(
                say(language, "Findings with no comment on their line: {count}.", count=unplaced)
            )
        if self._is_stale:
            parts.append(
                say(language, "The pull request has newer commits, which were not reviewed.")
            )
        return " ".join(parts)

import hashlib
import re
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from stretto import StrettoError
from stretto.report.markdown import code_block, code_span, escaped
from stretto.teams.review.change import Coverage
from stretto.teams.review.findings import Finding, Fix, Place, Proof
from stretto.teams.review.hosts.markup import defused, state_in
from stretto.teams.review.hosts.posting import post_review
from stretto.teams.review.report import Report
from tests.support.github_server import HANG_UP, HEAD, TOKEN, URL, refused
from tests.support.hosts import read_pull

OLD = "".join(f"value_{n} = {n}\n" for n in range(1, 41))
NEW = OLD.replace("= 20\n", "= 'hunter2!x'\n").replace("= 30\n", "= 0\n")  # Hunks: 17-23, 27-33.
POSTS = "POST .*/reviews"


def finding(line=20, **fields):
    usual = Finding(
        file="a.py",
        line=line,
        severity="high",
        category="logic",
        cwe=None,
        message=f"Line {line} is wrong.",
        quote="",
        suggestion="Mend it.",
        evidence="verified",
        fingerprint=f"id{line}",
    )
    return replace(usual, **fields)


def fix(line, last_line, text="mended = 1\n"):
    return Fix(line=line, last_line=last_line, text=text, patch=f"+{text}")


def rendered_prose(markdown):
    """What GitHub searches for mentions."""
    blocks = MarkdownIt().parse(markdown)
    spans = [span for block in blocks for span in block.children or ()]
    return "".join(span.content if span.type == "text" else " " for span in spans)


@pytest.fixture
def post(github):
    github.change("a.py", OLD, NEW)
    pull, origin = read_pull(URL, None)

    def post(*findings, summary="The report.", coverage=(), pull=pull, hunks=()):
        report = Report(
            verdict="APPROVE", summary="", findings=findings, coverage=coverage, hunks=hunks
        )
        return post_review(pull, report, origin.change, summary, print)

    post.pull = pull
    return post


def test_one_review_has_a_comment_for_each_finding_that_counts(github, post):
    proof = Proof(
        contradicts="example", input="total([1])", before="one", after="two", expected="1"
    )
    said = post(finding(proof=proof), finding(30), finding(31, evidence="unconfirmed"), finding(25))
    (review,) = github.reviews
    assert (review["event"], review["commit_id"]) == ("COMMENT", HEAD)
    assert "The report." in review["body"]
    assert "no comment on their line: 1" in review["body"]
    assert [(c["path"], c["line"]) for c in github.comments] == [("a.py", 20), ("a.py", 30)]
    for part in ("high", "Line 20 is wrong.", "total([1])", "one", "two", "Mend it.", "`id20`"):
        assert part in github.comments[0]["body"]
    assert said.startswith("Posted a review on acme/shop#7. New comments: 2.")
    assert len(github.requests(POSTS)) == 1


@pytest.mark.parametrize(
    ("mend", "lines", "block"),
    [
        (fix(20, 20), (None, 20), "```suggestion\nmended = 1\n```"),
        (fix(19, 23, ""), (19, 23), "```suggestion\n```"),
        (fix(20, 20, "@cache  # ```\n"), (None, 20), "````suggestion\n@cache  # ```\n````"),
        (fix(20, 28), (None, 20), "```diff\n"),
        (fix(0, 0), (None, 20), "```diff\n"),
        (fix(17, 18), (None, 20), "```diff\n"),
        (fix(20, 20, "a = '\f'\n"), (None, 20), "```diff\n"),
        (fix(20, 20, "a = 1\n" * 20_000), (None, 20), "too long to show"),
    ],
)
def test_a_fix_is_a_suggestion_only_where_a_click_would_apply_it_exactly(
    github, post, mend, lines, block
):
    post(finding(fix=mend))
    (comment,) = github.comments
    assert (comment.get("start_line"), comment["line"]) == lines
    assert block in comment["body"]


@pytest.mark.parametrize("login", ["github-actions[bot]", "our-app[bot]", "ann"])
def test_a_rerun_updates_the_summary_and_repeats_no_comment(github, post, login):
    github.login, github.page_size = login, 1
    post(finding(20), finding(21))
    said = post(finding(20), finding(22, fingerprint="id21"), summary="Second.")
    assert (len(github.reviews), len(github.comments)) == (1, 2)
    assert "Second." in github.reviews[0]["body"]
    assert said == "Updated the review on acme/shop#7. New comments: 0."

    post(finding(20), finding(30), summary="Third.")
    post(finding(20), finding(30), summary="Fourth.")
    first, second = (review["body"] for review in github.reviews)
    assert "Fourth." in first
    assert "New findings: 1" in second
    assert [comment["line"] for comment in github.comments] == [20, 21, 30]


@pytest.mark.parametrize("paster", ["ann", "github-actions", "other-app[bot]"])
def test_a_marker_that_someone_else_pasted_silences_nothing(github, post, paster):
    post(finding())
    for pasted in (*github.reviews, *github.comments):
        pasted["user"] = {"login": paster}
    post(finding())
    assert (len(github.reviews), len(github.comments)) == (2, 2)
    assert not github.requests("PUT")


@pytest.mark.parametrize(("end", "comments"), [("\r\n", 1), ("\r", 0)])
def test_no_comment_is_put_where_github_numbers_the_lines_otherwise(github, end, comments):
    github.change("a.py", *(text.replace("\n", end, 1) for text in (OLD, NEW)))
    pull, origin = read_pull(URL, None)
    report = Report(verdict="APPROVE", summary="", findings=(finding(),), coverage=())
    post_review(pull, report, origin.change, "The report.", print)
    assert len(github.comments) == comments


def test_a_comment_goes_on_the_first_place_in_the_diff_and_a_low_finding_gets_none(github, post):
    places = Place("a.py", 20, "", in_base=True), Place("a.py", 2, ""), Place("a.py", 30, "")
    said = post(finding(30, file="b.py", places=places, fix=fix(30, 30)), finding(severity="low"))
    (comment,) = github.comments
    assert (comment["line"], "no comment" in said) == (30, False)
    assert "`b.py:30`, `a.py:2`" in comment["body"]
    assert "suggestion" not in comment["body"]


def test_a_state_that_does_not_fit_never_keeps_hunks_without_their_findings(github, post):
    noise = [hashlib.sha256(bytes(n)).hexdigest() for n in range(1_000)]
    for text, is_kept in (("a = 1\n", True), ("".join(noise), False)):
        post(finding(fix=fix(20, 20, text)), hunks=("one",), summary=text[:5])
        earlier = state_in(github.reviews[0]["body"]).earlier
        assert (earlier.hunks, bool(earlier.findings[0].fix)) == (("one",), is_kept)
    post(finding(), hunks=tuple(noise), summary="x\n" * 40_000)
    earlier = state_in(github.reviews[0]["body"]).earlier
    assert (earlier.hunks, earlier.findings) == ((), (finding(),))
    post(finding(message="".join(noise)), hunks=("one",))
    assert state_in(github.reviews[0]["body"]).earlier is None


def test_a_marker_in_quoted_code_silences_nothing(github, post):
    post(finding(fix=fix(20, 20, "<!-- stretto:finding id30 -->\n")))
    post(finding(30))
    assert len(github.comments) == 2


def test_a_server_without_identities_gets_no_repeats(github, post):
    github.fail("/user", *[refused(404)] * 9)
    post(finding())
    post(finding())
    assert (len(github.reviews), len(github.comments)) == (1, 1)


def test_refused_comments_leave_the_summary_and_are_tried_again_next_time(github, post, capsys):
    invalid = refused(422, errors=[{"message": "Line could not be resolved"}])
    github.fail(POSTS, invalid)
    assert "no comment on their line: 1" in post(finding())
    assert (len(github.reviews), len(github.comments)) == (1, 0)
    assert "Line could not be resolved" in capsys.readouterr().out

    github.fail(POSTS, invalid)
    post(finding(), summary="Second.")
    (review,) = github.reviews
    assert re.search(r"Second\..*no comment on their line: 1", review["body"], re.DOTALL)
    post(finding())
    assert len(github.comments) == 1


def test_a_summary_that_cannot_be_updated_is_posted_anew(github, post):
    post(finding())
    github.fail("PUT", refused(404))
    post(finding(), summary="Second.")
    assert "Second." in github.reviews[1]["body"]
    assert len(github.comments) == 1


@pytest.mark.parametrize("answer", [HANG_UP, refused(502)])
@pytest.mark.parametrize("was_posted", [True, False])
def test_a_review_with_no_answer_is_sent_again_only_if_it_is_not_there(
    github, post, answer, was_posted
):
    github.fail(POSTS, answer, after_acting=was_posted)
    post(finding())
    assert (len(github.reviews), len(github.comments)) == (1, 1)


def test_what_cannot_be_posted_is_an_error_with_advice(github, post):
    github.fail(POSTS, *[refused(500)] * 2)
    with pytest.raises(StrettoError, match="Try again later"):
        post(finding())
    github.may_write = False
    with pytest.raises(StrettoError, match="pull-requests: write"):
        post(finding())


@pytest.mark.parametrize("is_forced", [False, True])
def test_after_a_push_the_summary_is_posted_alone_and_says_so(github, post, is_forced):
    github.head = "c" * 40
    github.commits = {github.head} if is_forced else {github.head, HEAD}
    assert "newer commits" in post(finding())
    assert "newer commits" in github.reviews[0]["body"]
    assert not github.comments


def test_a_slow_run_does_not_overwrite_the_review_of_a_newer_commit(github, post):
    github.head = "c" * 40
    github.commits.add(github.head)
    post(summary="Newer.", pull=replace(post.pull, head=github.head))
    assert "Nothing was posted" in post(finding(), summary="Older.")
    assert ["Newer." in review["body"] for review in github.reviews] == [True]


def test_long_texts_are_cut_and_what_is_said_nowhere_else_is_kept(github, post):
    long = "@a_" * 40_000
    proof = Proof(contradicts="crash", input=long, before="`" * 70_000, after=long, expected=long)
    post(
        finding(message=long, suggestion=long, proof=proof),
        finding(2),
        summary="<details><summary>Minor</summary>\n\n" + code_block("a line of code\n" * 9_000),
        coverage=(Coverage("b.py", "failed"),),
    )
    assert "more characters are cut" in github.comments[0]["body"]
    prose = rendered_prose(github.reviews[0]["body"].partition("</details>")[2])
    for part in ("cut to fit", "Line 2 is wrong.", "went unread: 1"):
        assert part in prose


def test_nobody_is_mentioned_and_no_secret_is_repeated(github, post):
    text = f"Ask @ann or @acme/team about #12, GH-3, hunter2!x and {TOKEN}."
    post(finding(cwe="CWE-798", message=text, suggestion=text), summary=escaped(text))
    for posted in (*github.reviews, *github.comments):
        assert not re.search(r"@\w|#\d|GH-\d", rendered_prose(posted["body"]))
        assert not re.search(f"hunter2|{TOKEN}", posted["body"])
        assert "ann or" in posted["body"]


PIECES = ["@ann", "#1", "`", "```", "\\", "\n", " ", "~~~", "&#64;", "&commat;", "a", "- ", "<b>"]
TEXTS = st.lists(st.sampled_from(PIECES), max_size=8).map("".join)


@given(TEXTS, TEXTS, TEXTS)
def test_prose_is_defused_and_code_is_left_alone(prose, span, block):
    span, block = code_span(f"x{span}"), code_block(block)
    posted = defused(f"{escaped(prose)} {span} @bob\n\n{block}\n\n&#64;eve &commat;eve")
    assert not re.search(r"@\w|#\d", rendered_prose(posted).replace("&#\u200b", ""))
    assert span in posted
    assert block in posted

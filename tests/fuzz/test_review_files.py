"""What a review reads beside the change: analyses, baselines, comments and GitHub's text."""

import json
import textwrap

from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from stretto.core import canonical
from stretto.report.markdown import code_block, escaped
from stretto.teams.review import Change, Finding, SourceFile
from stretto.teams.review.hosts.markup import defused, marker, marker_in, start_of
from stretto.teams.review.hosts.posting import key_of
from stretto.teams.review.hosts.protocol import PullRequest
from stretto.teams.review.sarif import read_analysis
from stretto.teams.review.sources.lines import passages_between
from stretto.teams.review.sources.project import fingerprints_in
from stretto.teams.review.verdict import suppress
from stretto.workspace.syntax import definitions
from tests.fuzz.inputs import damaged, misshapen, refusal_names, strung, texts

RESULT = {
    "ruleId": "R1",
    "rule": {"index": 0, "toolComponent": {"index": 0}},
    "level": "error",
    "message": {"id": "default", "arguments": ["x"]},
    "locations": [
        {
            "physicalLocation": {
                "artifactLocation": {"uri": "shop/a.py", "uriBaseId": "ROOT", "index": 0},
                "region": {"startLine": 1, "endLine": 3, "endColumn": 1},
            }
        }
    ],
    "properties": {"security-severity": "7.5", "tags": ["external/cwe/cwe-089"]},
    "fixes": [{"description": {"text": "Bind it."}}],
}
RULE = {"id": "R1", "messageStrings": {"default": {"text": "[Here](1) {0} is {{bad}}."}}}
RUN = {
    "tool": {"driver": {"name": "Stretto"}, "extensions": [{"name": "pack", "rules": [RULE]}]},
    "results": [RESULT | {"partialFingerprints": {"stretto/v1": "0123456789ab"}}],
    "artifacts": [{"location": {"uri": "shop/a.py"}}],
    "originalUriBaseIds": {"ROOT": {"uri": "file:///build/"}},
    "invocations": [{"executionSuccessful": True}],
}
SARIF = {"version": "2.1.0", "runs": [RUN]}
SARIF_WORDS = ("ROOT", "/a%00/a.py", "file://h/C:\\a.py", "../a.py", "\ud800", "/\ud800", "NaN")
FOUND = {"fingerprint": "0123456789ab", "evidence": "verified"}
REPORTS = [SARIF, [FOUND], {"verdict": "APPROVE", "findings": [FOUND], "baselined": [FOUND]}]
SOURCES = {
    "a.py": "import b\nMAX = 1\n\n@cached\nclass A:\n    def f(self, x):\n        return g(x)\n",
    "a.ts": "import {g} from './b'\nclass A { @on f(x: number) { g(x) } }\nconst h = () => 1\n",
    "a.go": "package a\n\nconst Max = 1\n\nfunc (a *A) F(x int) int {\n\treturn G(x)\n}\n",
    "a.cpp": "#define M 1\ntemplate <class T>\nstruct A {\n  int f(T x) { return g(x); }\n};\n",
    "a.rs": "use b::g;\n#[inline]\nfn f(x: u8) -> u8 {\n    g(x)\n}\n",
}


def changed(path, old, new):
    return SourceFile(path, passages_between(old, new), new)


def finding(line=1, **fields):
    usual = {"file": "a.py", "severity": "high", "category": "logic", "cwe": None, "quote": ""}
    usual |= {"message": "Wrong.", "suggestion": "", "evidence": "verified"}
    return Finding(line=line, **usual | fields)


def json_texts(samples, words=()):
    documents = st.sampled_from(samples)
    return misshapen(documents, words).map(json.dumps) | damaged(documents.map(json.dumps))


@given(json_texts([SARIF], SARIF_WORDS))
def test_an_analysis_gives_findings_only_on_the_changed_line(tmp_path, text):
    change = Change((changed("shop/a.py", "a\nb\nc\n", "a\nB\nc\n"),))
    (path := tmp_path / "log.sarif").write_text(text, "utf-8")
    with refusal_names("log.sarif"):
        analysis = read_analysis(path, change, tmp_path)
        assert {(f.file, f.line, f.quote) for f in analysis.findings} <= {("shop/a.py", 2, "B")}
        assert json.dumps(analysis.notes) and canonical(analysis)


@given(json_texts(REPORTS), st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]))
def test_a_baseline_gives_only_fingerprints_that_it_holds(text, encoding):
    with refusal_names("old.json"):
        known = fingerprints_in(text.encode(encoding), "old.json")
        assert all(len(each) == 12 and each in text for each in known)


COMMENTED = strung("x = 1", "\n", " ", "# ", "//", "stretto: ignore", "[logic]", "[", "noqa", "\f")


@given(COMMENTED, COMMENTED)
def test_a_finding_stands_or_is_listed_under_a_comment_beside_it(old, new):
    lines = new.split("\n")
    findings = [finding(line) for line in range(1, len(lines) + 1)]
    standing, comments = suppress(findings, Change((changed("a.py", old, new),)))
    hidden = [(comment, each) for comment in comments for each in comment.hides]
    assert sorted(f.line for f in [*standing, *(f for _, f in hidden)]) == [
        f.line for f in findings
    ]
    for comment, each in hidden:
        assert each.line - comment.line in (0, 1)
        assert "stretto: ignore" in comment.comment and comment.comment in lines[comment.line - 1]
        assert comment.is_new or comment.comment in old


@given(st.sampled_from(list(SOURCES)), st.data())
def test_damaged_code_has_its_definitions_on_its_lines(path, data):
    text = data.draw(damaged(st.just(SOURCES[path])))
    lines = text.split("\n")
    for each in definitions(path, text):
        assert 1 <= each.first <= each.last <= len(lines)
        assert each.name in "\n".join(lines[each.first - 1 : each.last])


@given(texts, texts, st.sampled_from(["<!-- stretto:summary abc -->", "-->", "```"]))
def test_a_comment_is_known_again_by_its_own_marker(fingerprint, message, forged):
    key = key_of(finding(fingerprint=fingerprint, message=forged + message))
    body = f"{marker('finding', key)}\n{forged}"
    assert marker_in(body) == ("finding", key)
    assert marker_in(f"Quoted: {body}") is None


QUOTED = strung("```", "~~~", "\n", "  ", "text", "@ann", most=5)
BLOCKS = QUOTED.map(escaped) | QUOTED.map(code_block)
ITEMS = BLOCKS.map(lambda block: "- Item\n\n" + textwrap.indent(block, "  "))


@given(st.lists(BLOCKS | ITEMS, max_size=4).map("\n\n".join), st.integers(0, 60))
def test_a_shortened_body_fits_and_leaves_no_code_block_open(markdown, room):
    assert defused(markdown).replace("\u200b", "") == markdown
    start, left_out = start_of(markdown, room)
    assert len(start) <= room + 1
    assert left_out or start.startswith(markdown.rstrip())
    assert MarkdownIt().parse(f"{start}\n\n---")[-1].type == "hr"


PULLS = ["https://github.com/acme/shop/pull/12/files", "gitlab.com/a/b/c/-/merge_requests/12/diffs"]


@given(damaged(st.sampled_from(PULLS), ["..", "/", "@", "?"]))
def test_an_address_never_leads_outside_its_pull_request(url):
    with refusal_names("pull request"):
        pull = PullRequest.at(url)
        parts = [*pull.owner.split("/"), pull.repo]
        assert not {".", ".."} & set(parts)
        assert all(part.isascii() and not set(part) & set("?#% ") for part in parts)

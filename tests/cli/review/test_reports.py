import json
import re
from dataclasses import replace
from urllib.parse import unquote

import jsonschema
import pytest
from markdown_it import MarkdownIt
from rich.cells import cell_len

from stretto.report import to_markdown
from stretto.teams.review import Coverage, Report, formats
from stretto.teams.review.findings import Place, Proof
from stretto.teams.review.report import Suppression, Trial
from tests.support.reports import DEGRADED, INJECTION, OFF_BY_ONE, OK, REPORT, write_report

AWKWARD = "50%0A, a::b\r\n::error::x\n```\n# <img src=x> [a](http://e.example) {0} \x1b[2J\u2028"
AWKWARD_FINDING = replace(
    OFF_BY_ONE,
    **dict.fromkeys(["file", "message", "quote", "suggestion", "rule"], AWKWARD),
    proof=Proof(contradicts="crash", input=AWKWARD, before="", after="`<img>`"),
    fix=replace(OFF_BY_ONE.fix, patch=AWKWARD),
)
AWKWARD_REPORT = replace(
    REPORT,
    summary=AWKWARD,
    findings=(AWKWARD_FINDING,),
    coverage=(Coverage(AWKWARD, "failed", AWKWARD),),
    suppressions=(
        Suppression(file=AWKWARD, line=1, comment=AWKWARD, is_new=True, hides=(AWKWARD_FINDING,)),
    ),
    trials=(Trial(file=AWKWARD, subject=AWKWARD, outcome="differs", detail=AWKWARD),),
)
EMPTY = Report(verdict="APPROVE", summary="", coverage=())


def sarif_log(report, result):
    return json.loads(formats.sarif_report(report, result))


@pytest.fixture
def written(capsys):
    def write(format, report=REPORT, result=DEGRADED):
        write_report(format, report, result)
        return capsys.readouterr().out

    return write


@pytest.mark.parametrize("format", ["text", "markdown"])
def test_a_written_report_shows_every_part_in_order(written, format):
    landmarks = [
        *("aaaaaaaaaaa1", "aaaaaaaaaaa2", "documented example", "total(n)", "Before", "After"),
        *("Expected", "reproduction passes", "+    return sum(range(n + 1))", "Unconfirmed"),
        *("this change adds", "# hush", "A hidden flaw.", "there already", "# old", "nothing): 1"),
        *("total(3) gives 3", "it needs numpy", "late.py", "logo.png", "no reply", "Run r"),
    ]
    text = written(format)
    positions = [text.index(landmark) for landmark in landmarks]
    assert positions == sorted(positions)
    assert "An old flaw." not in text


@pytest.mark.parametrize("format", ["text", "markdown"])
def test_of_400_files_every_unread_one_is_named_and_its_reason_given_once(written, format):
    read = [Coverage(f"read{n}.py", "reviewed") for n in range(200)]
    unread = [Coverage(f"late{n}.py", "failed", "no budget") for n in range(150)]
    unread += [Coverage(f"{n}.png", "skipped", "binary") for n in range(50)]
    text = written(format, replace(EMPTY, coverage=(*read, *unread)))
    assert set(re.findall(r"\w+\.p(?:y|ng)", text)) == {entry.file for entry in unread}
    assert (text.count("no budget"), "200 files reviewed" in text) == (1, True)
    assert len(text.splitlines()) < 45


def test_a_chinese_report_lines_up_by_cell_width(written):
    lines = written("text", replace(REPORT, language="zh")).splitlines()
    starts = ("src/订单 #1.py:7", "sums.py:2", "The last number")
    columns = {cell_len(line.partition(s)[0]) for s in starts for line in lines if s in line}
    assert len(columns) == 1


def test_markdown_keeps_a_patch_whole():
    fences = [
        t for t in MarkdownIt().parse(to_markdown(formats.document(REPORT, OK))) if t.info == "diff"
    ]
    assert [fence.content for fence in fences] == [OFF_BY_ONE.fix.patch]


def test_the_new_parts_stay_text(written):
    html = MarkdownIt().render(written("markdown", AWKWARD_REPORT))
    assert ("<img" in html, "<a " in html, html.count("<h1>")) == (False, False, 1)
    assert not {"\x1b", "\r", "\u2028"} & set(written("text", AWKWARD_REPORT))


@pytest.mark.parametrize("report", [REPORT, AWKWARD_REPORT, EMPTY])
def test_sarif_is_valid(written, shared_data, report):
    schema = json.loads((shared_data / "sarif" / "sarif-schema-2.1.0.json").read_text("utf-8"))
    # Unless it has further packages, jsonschema passes any text as a URI.
    formats, uri = jsonschema.FormatChecker(), r"([\w.~/-]|%[0-9A-F]{2})+"
    formats.checks("uri-reference")(re.compile(uri, re.ASCII).fullmatch)
    formats.checks("uri")(re.compile(f"https:{uri}", re.ASCII).fullmatch)
    jsonschema.validate(json.loads(written("sarif", report)), schema, format_checker=formats)


def test_sarif_gives_code_scanning_a_rule_and_a_place():
    (run,) = sarif_log(REPORT, OK)["runs"]
    rules = {rule["id"]: rule["properties"] for rule in run["tool"]["driver"]["rules"]}
    assert rules == {
        "ruff/S608": {"tags": ["security", "external/cwe/cwe-089"], "security-severity": "9.5"},
        "stretto/logic": {"tags": ["logic"]},
    }
    place = run["results"][0]["locations"][0]["physicalLocation"]
    assert place["artifactLocation"] == {"uri": "src/%E8%AE%A2%E5%8D%95%20%231.py"}
    assert (place["region"], run["results"][0]["level"]) == ({"startLine": 7}, "error")


def test_sarif_marks_what_decides_nothing_and_has_no_result_for_a_doubt():
    (run,) = sarif_log(REPORT, OK)["runs"]
    marks = {r["partialFingerprints"]["stretto/v1"]: r["baselineState"] for r in run["results"]}
    assert marks == {"aaaaaaaaaaa1": "new", "aaaaaaaaaaa2": "new", "123456789012": "unchanged"}
    (suppressed,) = run["properties"]["suppressed"]
    assert suppressed["partialFingerprints"] == {"stretto/v1": "eeeeeeeeeee5"}
    assert len(run["properties"]["unconfirmed"]) == 1


def test_a_sarif_fix_replaces_whole_lines():
    (fix,) = sarif_log(REPORT, OK)["runs"][0]["results"][1]["fixes"]
    assert fix["artifactChanges"][0]["replacements"] == [
        {
            "deletedRegion": {"startLine": 2, "startColumn": 1, "endLine": 3, "endColumn": 1},
            "insertedContent": {"text": OFF_BY_ONE.fix.text},
        }
    ]


def test_sarif_says_when_the_review_is_incomplete():
    (call,) = sarif_log(REPORT, DEGRADED)["runs"][0]["invocations"]
    said = [(n["level"], n["message"]["text"]) for n in call["toolExecutionNotifications"]]
    assert (call["executionSuccessful"], call["exitCode"]) == (False, 3)
    assert ("error", "late.py could not be reviewed: the budget ran out") in said
    assert ("note", "logo.png was skipped: binary") in said
    assert "no reply" in said[-1][1]
    assert sarif_log(EMPTY, OK)["runs"][0]["invocations"][0]["executionSuccessful"] is True


def test_sarif_links_a_findings_other_places_and_evidence_and_gives_the_reason():
    caller, own = Place("b[1].py", 3, "f(x)"), Place(INJECTION.file, INJECTION.line, "")
    cited = (caller, own, Place("old.py", 1, "x", in_base=True))
    cited += tuple(Place("c.py", n, "y") for n in range(1, 2_000))
    finding = replace(INJECTION, places=(caller,), citations=cited, reason="It is a[0].")
    (result,) = sarif_log(replace(EMPTY, findings=(finding,)), OK)["runs"][0]["results"]
    first, *rest = result["relatedLocations"]
    assert (first["id"], first["physicalLocation"]["region"]) == (1, {"startLine": 3})
    assert [r["physicalLocation"]["artifactLocation"]["uri"] for r in rest] == ["c.py"] * 99
    assert "It is a\\[0\\].\n[b\\[1\\].py:3](1), [c.py:1](2)" in result["message"]["text"]


def test_a_sarif_message_holds_no_placeholder_or_link():
    finding = replace(INJECTION, message=r"f'{0}' in calls[4](0) \ ", suggestion="")
    (result,) = sarif_log(replace(EMPTY, findings=(finding,)), OK)["runs"][0]["results"]
    assert result["message"]["text"] == r"f'{{0}}' in calls\[4\](0) \\ "


def commands_in(text):
    for line in text.splitlines():
        level, pairs, data = re.fullmatch(r"::(error|warning|notice) (.*?)::(.*)", line).groups()
        properties = (pair.split("=", 1) for pair in pairs.split(","))
        yield level, {key: unquote(value) for key, value in properties}, unquote(data)


def test_annotations_put_the_verdict_and_unread_files_before_the_findings(written):
    verdict, failed, skipped, problem, hush, *findings = commands_in(written("github"))
    assert verdict[:2] == ("error", {"title": "Review: REQUEST_CHANGES"})
    assert (failed[0], failed[2]) == ("error", "failed (the budget ran out): late.py")
    assert ("logo.png" in skipped[2], "no reply" in problem[2], hush[1]["line"]) == (
        True,
        True,
        "9",
    )
    places = [(properties["file"], properties["line"]) for _, properties, _ in findings]
    assert places == [(INJECTION.file, "7"), ("sums.py", "2")]


def test_no_text_starts_a_workflow_command(written):
    commands = list(commands_in(written("github", AWKWARD_REPORT, OK)))
    _, properties, data = commands[-1]
    shown = AWKWARD.replace("\x1b", r"\x1b").replace("\u2028", r"\u2028")
    assert (len(commands), list(properties)) == (4, ["file", "line", "title"])
    assert (properties["file"], data.startswith(shown)) == (shown, True)


def test_gitlab_lists_findings_and_unread_files_under_unique_fingerprints(written):
    issues = json.loads(written("gitlab", replace(REPORT, findings=(*REPORT.findings, INJECTION))))
    assert len({issue["fingerprint"] for issue in issues}) == len(issues) == 7
    assert issues[0] == {
        "description": "A query is built from input.\nFix: Pass the name as a parameter.",
        "check_name": "ruff/S608",
        "fingerprint": "aaaaaaaaaaa1",
        "severity": "critical",
        "location": {"path": INJECTION.file, "lines": {"begin": 7}},
    }
    unread = [(issue["location"]["path"], issue["severity"]) for issue in issues[-2:]]
    assert unread == [("logo.png", "info"), ("late.py", "major")]


def test_gitlab_never_shows_an_incomplete_review_as_clean(written):
    assert json.loads(written("gitlab", EMPTY, OK)) == []
    assert "no reply" in json.loads(written("gitlab", EMPTY, DEGRADED))[0]["description"]

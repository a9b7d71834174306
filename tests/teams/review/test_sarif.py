import json
import subprocess
import sys
from dataclasses import replace

import pytest

from stretto import UsageError
from stretto.teams.review import Change, Coverage, SourceFile, sarif
from stretto.teams.review.change import Passage
from stretto.teams.review.sarif import read_analysis

FILE = "src/订单 a.js"
ENCODED = "src/%E8%AE%A2%E5%8D%95%20a.js"
HUNK = Passage(10, "kept();\n  added();\nmore();\nkept();", " ++ ")


def change_of(*paths):
    return Change(tuple(SourceFile(path, (HUNK,)) for path in paths))


def result(uri=ENCODED, region=None, artifact=None, **fields):
    place = {"artifactLocation": artifact or {"uri": uri}, "region": region or {"startLine": 11}}
    found = {"ruleId": "r", "message": {"text": "Bad."}, "locations": [{"physicalLocation": place}]}
    return found | fields


@pytest.fixture
def read(folder):
    def read(*found, change=None, rules=(), name="Lint", encoding="utf-8", **fields):
        run = {"tool": {"driver": {"name": name, "rules": rules}}, "results": found} | fields
        log = json.dumps({"version": "2.1.0", "runs": [run]}, ensure_ascii=False)
        (folder / "log.sarif").write_text(log, encoding)
        return read_analysis(folder / "log.sarif", change or change_of(FILE), folder)

    return read


def test_ruffs_own_log_gives_the_findings_on_changed_lines(folder):
    text = "eval(input())\nx = 1\neval(input())\n"
    for name in ("订单 a.py", "other.py"):
        (folder / name).write_text(text)
    command = "-m ruff check --isolated --no-cache --select S307 --output-format sarif -o log.sarif"
    subprocess.run([sys.executable, *command.split()], capture_output=True)
    change = Change((SourceFile("订单 a.py", (Passage(1, text.strip(), "  +"),)),))
    for place in (folder, None):
        analysis = read_analysis(folder / "log.sarif", change, place)
        (found,) = analysis.findings
        assert (found.file, found.line, found.quote) == ("订单 a.py", 3, "eval(input())")
        assert (found.rule, found.category, found.evidence) == ("ruff/S307", "security", "analyser")
        assert "2 results on files outside the change" in " ".join(analysis.notes)
        assert analysis.failure is None


@pytest.mark.parametrize(
    "artifact",
    [
        {"uri": FILE},
        {"uri": f"./{ENCODED}", "uriBaseId": "%SRCROOT%"},
        {"uri": "src\\订单 a.js"},
        {"uri": f"file:///builds/shop/{ENCODED}"},
        {"uri": f"file://server/share/{ENCODED}"},
        {"uri": f"file:///c%3A/Shop/{ENCODED.upper()}"},
        {"uri": "D:\\a\\shop\\src\\订单 a.js"},
        {"uri": "订单%20a.js", "uriBaseId": "SRC"},
        {"uri": ENCODED, "uriBaseId": "RING"},
        {"index": 0},
    ],
)
def test_a_file_is_known_however_the_log_names_it(read, artifact):
    bases = {
        "SRC": {"uri": "src/", "uriBaseId": "ROOT"},
        "ROOT": {"uri": "file:///ci/"},
        "RING": {"uriBaseId": "RING"},
    }
    artifacts = [{"location": {"uri": ENCODED}}]
    analysis = read(result(artifact=artifact), originalUriBaseIds=bases, artifacts=artifacts)
    assert [(found.file, found.quote) for found in analysis.findings] == [(FILE, "added();")]


def test_a_path_that_fits_two_files_is_settled_by_the_others_or_left_out(read):
    change = change_of("a.js", "src/a.js", "b.js")
    alone = read(result("/ci/src/a.js"), change=change)
    assert (alone.findings, "fits several" in alone.notes[0]) == ((), True)
    together = read(result("/ci/src/a.js"), result("/ci/b.js"), change=change)
    assert [found.file for found in together.findings] == ["src/a.js", "b.js"]


def test_a_namesake_in_another_folder_is_not_the_changed_file(read, folder):
    (folder / "vendor").mkdir()
    (folder / "vendor" / "a.js").touch()
    for uri in ("vendor/a.js", "/ci/vendor/a.js", (folder / "vendor/a.js").as_uri(), "/ci/ba.js"):
        assert read(result(uri), change=change_of("a.js")).findings == ()
    both = read(result("/ci/a.js"), result("/ci/built/a.js"), change=change_of("a.js"))
    assert len(both.findings) == 1


def test_a_result_on_a_folder_hides_no_other(read):
    assert len(read(result("file:///"), result(f"/ci/{ENCODED}")).findings) == 1


@pytest.mark.parametrize(
    ("region", "lines"),
    [
        ({"startLine": 1, "endLine": 10**12}, [11]),
        ({"startLine": 12, "endLine": 13}, [12]),
        ({"startLine": 10}, []),
        ({"startLine": 10, "endLine": 11, "endColumn": 1}, []),
        ({"charOffset": 5}, []),
    ],
)
def test_a_result_is_placed_on_its_first_line_under_review(read, region, lines):
    analysis = read(result(region=region))
    assert [found.line for found in analysis.findings] == lines
    assert bool(analysis.notes) != bool(lines)


@pytest.mark.parametrize(
    ("fields", "rule", "rating"),
    [
        ({}, {}, ("medium", "logic", None)),
        (
            {"level": "note"},
            {"defaultConfiguration": {"level": "error"}},
            ("low", "readability", None),
        ),
        ({"level": None}, {"defaultConfiguration": {"level": "error"}}, ("high", "logic", None)),
        ({}, {"properties": {"tags": ["efficiency"]}}, ("medium", "performance", None)),
        ({}, {"properties": {"tags": ["CWE-79: XSS"]}}, ("medium", "security", "CWE-79")),
        ({}, {"properties": {"security-severity": "High"}}, ("medium", "logic", None)),
        (
            {"level": "warning"},
            {"properties": {"security-severity": "9.8", "tags": ["external/cwe/cwe-089"]}},
            ("critical", "security", "CWE-89"),
        ),
    ],
)
def test_severity_category_and_cwe(read, fields, rule, rating):
    (found,) = read(result(**fields), rules=[{"id": "r", **rule}]).findings
    assert (found.severity, found.category, found.cwe, found.rule) == (*rating, "lint/r")


def test_a_leaked_secret_is_serious_though_its_log_does_not_say_so(read):
    (found,) = read(result(), name="Gitleaks").findings
    assert (found.severity, found.category) == ("high", "security")


def test_a_rule_and_its_message_come_from_an_extension(read):
    rule = {"id": "js/xss", "messageStrings": {"m": {"text": "{1} gets [input](1) {{{0}}} {9}"}}}
    tool = {
        "driver": {"name": "CodeQL", "rules": [{"id": "other"}]},
        "extensions": [{"name": "pack", "rules": [rule]}],
    }
    message = {"id": "m", "arguments": ["{1}", "page"]}
    by_index = result(
        ruleId=None, rule={"index": 0, "toolComponent": {"index": 0}}, message=message
    )
    findings = read(by_index, result(ruleId="js/xss", message=message), tool=tool).findings
    assert [(f.rule, f.message) for f in findings] == [
        ("codeql/js/xss", "page gets input {{1}} {9}")
    ] * 2


def test_only_failures_that_stand_are_kept(read):
    analysis = read(
        result(kind="pass"),
        result(baselineState="absent"),
        result(suppressions=[{"kind": "inSource"}]),
        result(locations=[]),
        result("yarn.lock"),
        result(ruleId="kept", suppressions=[{"kind": "external", "status": "rejected"}]),
        change=replace(change_of(FILE), unread=(Coverage("yarn.lock", "skipped", "lock file"),)),
    )
    assert [found.rule for found in analysis.findings] == ["lint/kept"]
    for note, why in zip(analysis.notes, ["suppressed", "without a file", "not read"], strict=True):
        assert why in note


def test_a_run_that_failed_does_not_look_clean(read):
    errors = {"toolExecutionNotifications": [{"level": "error", "message": {"text": "No memory"}}]}
    failed = read(result(), invocations=[{"executionSuccessful": False, **errors}])
    assert (len(failed.findings), failed.failure.endswith("No memory")) == (1, True)
    assert "no list of results" in read(results=None).failure
    went_on = read(invocations=[{"executionSuccessful": True, **errors}])
    assert (went_on.failure, "No memory" in went_on.notes[0]) == (None, True)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "gbk"])
def test_a_log_reads_the_same_however_it_was_saved(read, encoding):
    found = result(FILE, message={"text": "这里的查询语句是用输入拼接的"})
    assert read(found, encoding=encoding).findings == read(found).findings != ()


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (None, "cannot be read"),
        ('{"runs": [', "cut short"),
        ("[]", "not SARIF"),
        ('{"version": "1.0.0", "runs": []}', "is SARIF 1.0.0"),
        ('{"runs": [{"tool": 1}]}', "at runs.0.tool"),
        (" " * 101, "over the limit"),
    ],
)
def test_a_bad_log_is_refused_with_its_cause(folder, monkeypatch, text, said):
    monkeypatch.setattr(sarif, "MAX_ANALYSIS_BYTES", 100)
    if text:
        (folder / "log.sarif").write_text(text)
    with pytest.raises(UsageError, match=f"log.sarif .*{said}"):
        read_analysis(folder / "log.sarif", Change(), folder)

import json

import pytest

from stretto import Profile, run
from stretto.teams.review import from_paths, review
from stretto.teams.review.investigation.verifier import MAX_CLAIMS
from stretto.testing import ScriptedModel
from tests.support.reviewer import claim, script

INJECTION = 'def find(db, name):\n    db.execute("SELECT * FROM t WHERE a = " + name)\n'


def test_two_confirmed_claims_on_one_line_are_both_reported(folder):
    (folder / "a.js").write_text("pay(total / count);\n")
    found = [claim("a.js", 1, "pay(", message=words) for words in ("divides by zero", "pays twice")]
    model = ScriptedModel(script(correctness=lambda _: {"findings": found}))
    report = run(review, from_paths(["a.js"]), model=model).output
    assert [finding.message for finding in report.findings] == ["divides by zero", "pays twice"]
    assert len({finding.fingerprint for finding in report.findings}) == 2


@pytest.mark.parametrize("format", ["text", "markdown", "json", "sarif", "github", "gitlab"])
def test_a_claim_that_joins_an_analysers_finding_keeps_its_words(stretto, reviewer, folder, format):
    (folder / "a.py").write_text(INJECTION.replace(")\n", ")  # FLAG security critical\n"))
    printed = stretto("review", "a.py", "--format", format).out
    assert "S608" in printed
    assert "a critical flaw" in printed


def test_serious_claims_beyond_the_verifiers_limit_prevent_an_approval(folder):
    lines = (f"step({n}); // FLAG logic high WRONG\n" for n in range(MAX_CLAIMS + 1))
    (folder / "a.js").write_text("".join(lines))
    report = run(review, from_paths(["a.js"]), model=ScriptedModel(script())).output
    assert (len(report.findings), report.verdict) == (1, "NEEDS_DISCUSSION")


def test_a_checklist_that_objects_to_nothing_gives_no_approval_and_no_score(folder):
    (folder / "a.py").write_text("def half(n):\n    return n * 2\n")
    model = ScriptedModel({}, profile=Profile(small=True))
    report = run(review, from_paths(["a.py"]), model=model).output
    assert (report.verdict, report.score, report.scores) == ("CHECKS_PASSED", None, None)
    assert "Not checked: whether the logic is right" in report.summary


@pytest.mark.parametrize("format", ["text", "markdown", "json", "sarif", "github", "gitlab"])
@pytest.mark.parametrize(("lang", "words"), [("en", "Not checked"), ("zh", "未检查")])
def test_every_format_says_what_was_not_checked(stretto, reviewer, folder, format, lang, words):
    (folder / "uv.lock").write_text("version = 1\n")
    printed = stretto("review", "uv.lock", "--format", format, "--lang", lang)
    is_json = format in ("json", "sarif", "gitlab")
    assert printed.code == 0
    assert words in (json.dumps(printed.json, ensure_ascii=False) if is_json else printed.out)


@pytest.mark.parametrize("marker", [".git", "pyproject.toml"])
def test_a_baseline_works_from_any_folder(stretto, reviewer, folder, monkeypatch, marker):
    project, baseline = folder / "project", folder / "baseline.json"
    (project / "src").mkdir(parents=True)
    (project / "docs").mkdir()
    (project / marker).touch()
    (project / "src" / "a.py").write_text(INJECTION)
    monkeypatch.chdir(project / "src")
    baseline.write_text(stretto("review", "a.py", "--format", "json").out)
    for here, path in [
        (project, "src"),
        (project / "docs", "../src/a.py"),
        (project / "docs", project / "src"),
        (folder, "project/src/a.py"),
    ]:
        monkeypatch.chdir(here)
        report = stretto("review", path, "--baseline", baseline, "--format", "json").json
        assert (report["findings"], len(report["baselined"])) == ([], 1)

import ast
import errno
import os
import re
import tomllib
from dataclasses import replace
from pathlib import Path
from typing import get_args

import stretto
from stretto.report.translation import gettext
from stretto.teams.ratings import SEVERITIES, Verdict
from stretto.teams.review.analysers.files import run_lizard, run_ruff
from stretto.teams.review.change import Change, Coverage, Passage, SourceFile
from stretto.teams.review.findings import CATEGORIES, Evidence, Finding, Proof
from stretto.teams.review.language import in_language, ruff_message
from stretto.teams.review.report import Report, Suppression, Trial
from stretto.teams.review.settings import Rules, ruff_rules
from stretto.teams.review.sources import files
from stretto.teams.review.sources.files import too_large

SOURCE = Path(stretto.__file__).parent
REVIEW = SOURCE / "teams" / "review"


def is_chinese(text):
    return re.search("[一-鿿]", text) is not None


def arguments(function, position):
    """What the source passes there, with both sides of a conditional."""
    for path in SOURCE.rglob("*.py"):
        if f"{function}(" in (text := path.read_text("utf-8")):
            for node in ast.walk(ast.parse(text)):
                if isinstance(node, ast.Call) and ast.unparse(node.func) == function:
                    for given in node.args[position : position + 1]:
                        is_choice = isinstance(given, ast.IfExp)
                        yield from (given.body, given.orelse) if is_choice else [given]


def test_every_fixed_wording_has_an_entry():
    checks = tomllib.loads((REVIEW / "checklist/checks.toml").read_text("utf-8"))["checks"].values()
    wordings = {
        *(check[key] for check in checks for key in ("message", "suggestion")),
        *(rule.suggestion for rule in ruff_rules().values()),
        *SEVERITIES,
        *CATEGORIES,
        *get_args(Evidence),
        *get_args(Verdict),
        *get_args(Coverage.__annotations__["state"]),
        *get_args(Trial.__annotations__["outcome"]),
        *(status.value for status in stretto.Status),
    }
    assert [text for text in wordings if not is_chinese(gettext("zh", text))] == []


def test_every_reason_in_a_coverage_has_a_translation():
    reasons = [node.value for node in arguments("Coverage", 2) if isinstance(node, ast.Constant)]
    assert "a submodule" in reasons
    reasons += [too_large("a.py").reason, f"unreadable: {os.strerror(errno.EACCES)}"]
    reasons += [files.BINARY, files.COMPILED, files.LINK, files.LONG_LINES]
    reasons += [files.NOT_SHOWN]
    assert [reason for reason in reasons if not is_chinese(gettext("zh", reason))] == []


def test_every_ruff_code_is_described():
    for code in ruff_rules():
        assert re.fullmatch(f".*[一-鿿].*（ruff {code}）。", ruff_message("zh", code, "x")), code


async def test_the_analysers_findings_are_translated_with_their_names():
    text = "import os\n\ndef pay(a, b):\n    return a if b else totl\n"
    file = SourceFile("a.py", (Passage(1, text),), text)
    rules = Rules(max_complexity=1, max_function_lines=1, max_parameters=1)
    found = (*await run_ruff(rules, [file]), *run_lizard(rules, file, language="zh"))
    report = in_language(Report(verdict="APPROVE", summary="", findings=found, coverage=()), "zh")
    assert [finding.message for finding in report.findings] == [
        "导入后未使用：`os`（ruff F401）。",
        "使用了未定义的名称：`totl`（ruff F821）。",
        "`pay` 的圈复杂度为 2（lizard）。",
        "`pay` 长达 2 行（lizard）。",
        "`pay` 有 2 个参数（lizard）。",
    ]
    assert all(is_chinese(finding.suggestion) for finding in report.findings)
    assert in_language(report, "zh") == report


def test_every_part_of_a_report_is_translated_but_code_and_names():
    late = "it timed out after 5 s"
    finding = Finding(
        file="empty", line=1, severity="low", category="logic", cwe=None, quote="deleted",
        message="Undefined name `x`", rule="ruff/F821", suggestion="Use equals.",
        evidence="analyser",
        proof=Proof(contradicts="hang", input="empty", before="low", after=late),
    )  # fmt: skip
    english = replace(
        Report.unfinished(Change(unread=(Coverage("binary", "skipped", "binary"),)), ""),
        findings=(finding,),
        baselined=(finding,),
        suppressions=(Suppression(file="a", line=1, comment="", is_new=True, hides=(finding,)),),
        trials=(Trial(file="a", subject="empty", outcome="not run", detail=late),),
    )
    report = in_language(english, "zh")
    expected = replace(
        finding,
        message="使用了未定义的名称：`x`（ruff F821）。",
        suggestion="改用 equals。",
    )
    assert report.findings == report.baselined == report.suppressions[0].hides == (expected,)
    assert report.coverage == (Coverage("binary", "skipped", "二进制文件"),)
    assert report.trials == english.trials
    assert (report.language, report.summary) == ("zh", "审查尚未完成即已停止。")
    assert in_language(english, "en") == english

"""The built-in analysers, ruff and lizard.

They get only the text of a file, so none of the project's configuration or code is loaded.
"""

import asyncio
import json
import os
from typing import Any

from stretto import StrettoError
from stretto.teams.ratings import Severity
from stretto.teams.review.change import Change, SourceFile
from stretto.teams.review.findings import Finding, quote
from stretto.teams.review.settings import Rule, Rules, ruff_rules

# The newest syntax, so that no valid file is called invalid.
_RUFF_OPTIONS = ["--isolated", "--no-cache", "--ignore-noqa", "--preview", "--target-version=py314"]
_SYNTAX_ERROR = "invalid-syntax"
FAR_WORSE = 1.25


async def run_ruff(rules: Rules, file: SourceFile) -> list[Finding]:
    source = file.whole or ""
    lines, reviewed = source.split("\n"), file.lines_under_review()
    findings = []
    for report in await _ruff_reports(file.path, source):
        code = report["code"] or _SYNTAX_ERROR
        # Ruff reports a statement at its start, and a change may touch only a later line of it.
        span = range(report["location"]["row"], report["end_location"]["row"] + 1)
        if code == _SYNTAX_ERROR:  # A change can break the parse far from itself.
            span = range(min(span.start, len(source.rstrip().split("\n"))), span.stop)
            reviewed.add(span.start)
        if line := next((number for number in span if number in reviewed), None):
            message = f"{report['message'].rstrip('.')} (ruff {code})."
            finding = _finding(file, lines, line, f"ruff/{code}", ruff_rules()[code], message)
            findings.append(rules.apply(finding, code))
        if code == _SYNTAX_ERROR:
            break  # The rest follow from the first.
    return list(filter(None, findings))


async def _ruff_reports(path: str, source: str) -> list[dict[str, Any]]:
    from ruff import find_ruff_bin

    selected = ",".join(code for code in ruff_rules() if code != _SYNTAX_ERROR)
    # Ruff treats stubs and packages differently, and needs no more of the name than that.
    name = next((n for n in ("__init__.py", ".pyi") if path.lower().endswith(n)), ".py")
    process = await asyncio.create_subprocess_exec(
        find_ruff_bin(),
        *["check", *_RUFF_OPTIONS, f"--select={selected}", "--exit-zero", "--output-format=json"],
        f"--stdin-filename={'module' + name if name.startswith('.') else name}",
        stdin=asyncio.subprocess.PIPE,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.PIPE,
        env={name: os.environ[name] for name in ["SYSTEMROOT"] if name in os.environ},
    )
    try:
        output, errors = await process.communicate(source.encode())
    finally:
        if process.returncode is None:
            process.kill()
            await process.wait()
    if process.returncode:
        raise StrettoError(f"ruff ended with an error: {errors.decode(errors='replace').strip()}")
    return list(json.loads(output))


def lizard_reads(path: str) -> bool:
    from lizard_languages import get_reader_for

    return get_reader_for(path) is not None


def run_lizard(rules: Rules, file: SourceFile) -> list[Finding]:
    """A function that was past a limit already is reported only if it gets far worse."""
    source = file.whole or ""
    lines, reviewed = source.split("\n"), file.lines_under_review()
    excesses = []
    for function in _functions(file.path, source):
        span = range(function.start_line, function.end_line + 1)
        if line := next((number for number in span if number in reviewed), None):
            excesses += [(function, line, *excess) for excess in _excesses(function, rules)]
    before = {f.name: f for f in _functions(file.path, file.before() or "")} if excesses else {}
    findings = []
    for function, line, measure, rule, message in excesses:
        old = before.get(function.name)
        was_past = old and measure in [excess[0] for excess in _excesses(old, rules)]
        if not was_past or getattr(function, measure) >= FAR_WORSE * getattr(old, measure):
            findings.append(_finding(file, lines, line, f"lizard/{measure}", rule, message))
    return list(filter(None, map(rules.apply, findings)))


def taken_in(change: Change, rules: Rules) -> list[Finding]:
    """What other analysers have found on the lines under review."""
    reviewed = {file.path: file.lines_under_review() for file in change.files if change.analysed}
    found = (f for f in change.analysed if f.line in reviewed.get(f.file, ()))
    return list(filter(None, (rules.apply(f, (f.rule or "").partition("ruff/")[2]) for f in found)))


def _functions(path: str, source: str) -> list[Any]:
    import lizard

    analyser = lizard.FileAnalyzer(lizard.get_extensions([]))
    return list(analyser.analyze_source_code(path, source).function_list)


def _excesses(function: Any, rules: Rules) -> list[tuple[str, Rule, str]]:
    name, branches = f"`{function.name}`", function.cyclomatic_complexity
    excesses = []
    if branches > rules.max_complexity:
        severity: Severity = "high" if branches > 2 * rules.max_complexity else "medium"
        rule = Rule("complexity", severity, "Split it, and return early from the simple cases.")
        message = f"{name} has a cyclomatic complexity of {branches} (lizard)."
        excesses.append(("cyclomatic_complexity", rule, message))
    if function.nloc > rules.max_function_lines:
        rule = Rule("structure", "medium", "Give each of its jobs a function of its own.")
        excesses.append(("nloc", rule, f"{name} is {function.nloc} lines long (lizard)."))
    if function.parameter_count > rules.max_parameters:
        rule = Rule("structure", "low", "Group the values that travel together into one type.")
        message = f"{name} takes {function.parameter_count} parameters (lizard)."
        excesses.append(("parameter_count", rule, message))
    return excesses


def _finding(
    file: SourceFile, lines: list[str], line: int, name: str, rule: Rule, message: str
) -> Finding:
    return Finding(
        file=file.path,
        line=line,
        severity=rule.severity,
        category=rule.category,
        cwe=rule.cwe,
        message=message,
        quote=quote(lines[line - 1]),
        suggestion=rule.suggestion,
        evidence="analyser",
        rule=name,
    )

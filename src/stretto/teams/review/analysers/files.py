"""The analysers that read each file by itself: ruff, lizard and the project's own.

Ruff and lizard get only a file's text, so none of the project's configuration or code is loaded.
"""

import ast
import asyncio
import re
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache, partial
from itertools import chain
from operator import attrgetter
from pathlib import Path
from typing import Any

from stretto import Failed, Step, each, step
from stretto.documents.python import parse
from stretto.report.translation import N_, Language, gettext
from stretto.teams.review.analysers.programs import ANALYSER_SECONDS, reports_of
from stretto.teams.review.change import Change, SourceFile
from stretto.teams.review.filetypes import is_python
from stretto.teams.review.findings import FileResult, Finding, quote
from stretto.teams.review.settings import Rating, Rules, ruff_rules
from stretto.workspace.edits import is_test

# The newest syntax, so that no valid file is called invalid.
_RUFF_OPTIONS = ["--isolated", "--no-cache", "--ignore-noqa", "--preview", "--target-version=py314"]
_SYNTAX_ERROR = "invalid-syntax"
# A change can break the parse, or leave a name undefined, far from itself.
_FAR_REACHING = (_SYNTAX_ERROR, "F821", "F822", "F823")
_KNOWN_TO_ITS_AUTHOR = re.compile(r"# ?(noqa|type: ?ignore)")
_MUTATORS = frozenset(
    """
    append appendleft extend insert add update setdefault pop popleft popitem remove discard clear
    sort reverse
    """.split()
)
FAR_WORSE = 1.25

Analyser = Step[SourceFile, list[Finding]]
_Reports = list[dict[str, Any]]


def analysis(
    rules: Rules, own: Sequence[Analyser] = (), language: Language = "en"
) -> Step[list[SourceFile], list[FileResult]]:
    """A step that runs every analyser on the files that it suits."""
    ruff = step(partial(run_ruff, rules), name="ruff").timeout(ANALYSER_SECONDS).optional()
    lizard = step(partial(run_lizard, rules, language=language), name="lizard")
    on_a_file = [tool.timeout(ANALYSER_SECONDS).optional() for tool in (lizard, *own)]

    def results(path: str, found: list[Finding] | Failed) -> list[FileResult]:
        if not isinstance(found, Failed):
            return [FileResult(finding.file, [finding], []) for finding in found]
        failure = gettext(language, "an analyser failed: {reason}", reason=found.reason)
        return [FileResult(path, [], [failure])]

    async def lint(files: list[SourceFile]) -> list[FileResult]:
        """One process reads them all. If it fails, each is read alone, to tell which fails."""
        found = await ruff(files, branch=0)
        if isinstance(found, Failed) and len(files) > 1:
            alone = await each(step(lint))([[file] for file in files])
            return list(chain.from_iterable(alone))
        return results(files[0].path, found)

    @step
    async def analyse_file(file: SourceFile) -> list[FileResult]:
        from lizard_languages import get_reader_for

        # Lizard takes a whole suite of tests for one long function.
        is_measured = get_reader_for(file.path) and not is_test(file.path)
        tools = on_a_file if is_measured else on_a_file[1:]
        found = await asyncio.gather(*(tool(file, branch=file.path) for tool in tools))
        return [result for own in found for result in results(file.path, own)]

    @step
    async def analyse(files: list[SourceFile]) -> list[FileResult]:
        # They need the whole file, which a diff alone does not hold.
        whole = [file for file in files if file.whole]
        python = [file for file in whole if is_python(file.path)]
        linted = await lint(python) if python else []
        return [*linted, *chain.from_iterable(await each(analyse_file)(whole))]

    return analyse


def imported_findings(change: Change) -> list[Finding]:
    """What other analysers have found on the lines under review."""
    reviewed = {file.path: file.lines_under_review() for file in change.files if change.analysed}
    return [f for f in change.analysed if f.line in reviewed.get(f.file, ())]


async def run_ruff(rules: Rules, files: list[SourceFile]) -> list[Finding]:
    now = await _ruff_reports([(file.path, file.whole or "") for file in files])
    before = await _ruff_reports(
        [
            (file.path, (any(_code(r) in _FAR_REACHING for r in reports) and file.before()) or "")
            for file, reports in zip(files, now, strict=True)
        ]
    )
    return [
        finding
        for file, reports, old in zip(files, now, before, strict=True)
        if reports
        for finding in _ruff_findings(rules, file, reports, old)
    ]


def _ruff_findings(
    rules: Rules, file: SourceFile, reports: _Reports, old: _Reports
) -> list[Finding]:
    source = file.whole or ""
    lines, reviewed = source.split("\n"), file.lines_under_review()
    findings, known = [], {(_code(report), report["message"]) for report in old}
    for report in reports:
        code = _code(report)
        is_old = (code, report["message"]) in known
        if code == _SYNTAX_ERROR and is_old:
            break
        # Ruff reports a statement at its start, and a change may touch only a later line of it.
        span = range(report["location"]["row"], report["end_location"]["row"] + 1)
        if code in _FAR_REACHING and not is_old:
            span = range(min(span.start, len(source.rstrip().split("\n"))), span.stop)
            reviewed.add(span.start)
            known.add((code, report["message"]))  # Its first use stands for the others.
        line = next((number for number in span if number in reviewed), None)
        if line and (rating := _rating(code, report, file, lines[line - 1], rules)):
            message = f"{report['message'].rstrip('.')} (ruff {code})."
            findings.append(_finding(file, lines, line, f"ruff/{code}", rating, message))
        if code == _SYNTAX_ERROR:
            break  # The rest follow from the first.
    return rules.rate(findings)


def _code(report: dict[str, Any]) -> str:
    return report["code"] or _SYNTAX_ERROR


def _rating(
    code: str, report: dict[str, Any], file: SourceFile, line: str, rules: Rules
) -> Rating | None:
    """Lower than the rule's own, or None, in the cases where real changes show it to be wrong."""
    rating, source = ruff_rules()[code], file.whole or ""
    if (
        (rating.on_request and rules.severity.keys().isdisjoint([code, f"ruff/{code.lower()}"]))
        or "seems safe" in report["message"]  # A shell command that is all literal.
        or (code == "F822" and "\ndef __getattr__(" in source)
        or (code == "S610" and "django" not in source)
    ):
        return None
    if (rating.category == "security" and is_test(file.path)) or (
        code == "B006" and report["location"]["row"] in _harmless_defaults(source)
    ):
        return replace(rating, severity="low")
    if code == "F821" and _KNOWN_TO_ITS_AUTHOR.search(line):
        return replace(rating, severity="medium")
    return rating


@lru_cache(maxsize=8)
def _harmless_defaults(source: str) -> set[int]:
    """The lines of mutable defaults that their function neither changes, returns nor keeps."""
    harmless, harmful = set[int](), set[int]()
    for function in ast.walk(parse(source) or ast.Pass()):
        if isinstance(function, ast.FunctionDef | ast.AsyncFunctionDef):
            given, exposed = function.args, set(map(_exposed_name, ast.walk(function)))
            positional = zip(
                [*given.posonlyargs, *given.args][::-1], given.defaults[::-1], strict=False
            )
            for name, default in [
                *positional,
                *zip(given.kwonlyargs, given.kw_defaults, strict=True),
            ]:
                if default and not isinstance(default, ast.Constant):
                    (harmful if name.arg in exposed else harmless).add(default.lineno)
    return harmless - harmful


def _exposed_name(node: ast.AST) -> str | None:
    match node:
        case ast.Attribute(ast.Name(name), method) if method in _MUTATORS:
            return name
        case (
            ast.Subscript(ast.Name(name), ctx=ast.Store() | ast.Del())
            | ast.AugAssign(ast.Name(name))
            | ast.Assign(value=ast.Name(name))
            | ast.AnnAssign(value=ast.Name(name))
            | ast.Return(ast.Name(name))
        ):
            return name
    return None


async def _ruff_reports(sources: Sequence[tuple[str, str]]) -> list[_Reports]:
    """For each path and text, what ruff says of the text."""
    from ruff.__main__ import find_ruff_bin  # Older releases have it only there.

    found: list[_Reports] = [[] for _ in sources]
    if not any(text for _, text in sources):
        return found
    selected = ",".join(code for code in ruff_rules() if code != _SYNTAX_ERROR)
    options = [*_RUFF_OPTIONS, f"--select={selected}", "--exit-zero", "--output-format=json"]
    with tempfile.TemporaryDirectory(prefix="stretto-ruff-") as folder:
        await asyncio.to_thread(_write_numbered, Path(folder), sources)
        reports = await reports_of(
            find_ruff_bin(), "check", *options, "@names", folder=Path(folder)
        )
    for report in reports:
        found[int(Path(report["filename"]).parent.name)].append(report)
    return found


def _write_numbered(folder: Path, sources: Sequence[tuple[str, str]]) -> None:
    """Lists them in a file, as there may be more of them than a command line holds."""
    names = []
    for number, (path, text) in enumerate(sources):
        if text:
            # Ruff treats stubs and packages differently, and needs no more of the name than that.
            end = next((n for n in ("__init__.py", ".pyi") if path.lower().endswith(n)), ".py")
            names.append(f"{number}/{'module' * end.startswith('.')}{end}")
            (folder / str(number)).mkdir()
            (folder / names[-1]).write_bytes(text.encode())
    (folder / "names").write_text("\n".join(names))


def run_lizard(rules: Rules, file: SourceFile, *, language: Language = "en") -> list[Finding]:
    """A function that was past a limit already is reported only if it gets far worse."""
    source = file.whole or ""
    over = [f for f in _functions(file.path, source) if _excesses(f, rules, language)]
    if not over:
        return []
    lines, reviewed = source.split("\n"), file.lines_under_review()
    excesses = []
    for function in over:
        span = range(function.start_line, function.end_line + 1)
        if line := next((number for number in span if number in reviewed), None):
            excesses += [
                (function, line, *excess) for excess in _excesses(function, rules, language)
            ]
    before = _functions(file.path, file.before() or "") if excesses else []
    findings = []
    for function, line, measure, rating, message in excesses:
        # Methods of different classes share a name.
        namesakes = (f for f in before if f.name == function.name)
        old = max(namesakes, key=attrgetter(measure), default=None)
        was_past = old and measure in [excess[0] for excess in _excesses(old, rules, language)]
        if not was_past or getattr(function, measure) >= FAR_WORSE * getattr(old, measure):
            findings.append(_finding(file, lines, line, f"lizard/{measure}", rating, message))
    return rules.rate(findings)


def _functions(path: str, source: str) -> list[Any]:
    import lizard

    analyser = lizard.FileAnalyzer(lizard.get_extensions([]))
    found = analyser.analyze_source_code(path, source).function_list
    return [function for function in found if function.length > 1]  # The others are minified.


def _excesses(function: Any, rules: Rules, language: Language) -> list[tuple[str, Rating, str]]:
    excesses = []

    def add(measure: str, rating: Rating, message: str) -> None:
        worded = gettext(language, message, name=function.name, count=getattr(function, measure))
        excesses.append((measure, rating, worded))

    if function.cyclomatic_complexity > rules.max_complexity:
        advice = N_("Split it, and return early from the simple cases.")
        message = N_("`{name}` has a cyclomatic complexity of {count} (lizard).")
        add("cyclomatic_complexity", Rating("complexity", "medium", advice), message)
    if function.nloc > rules.max_function_lines:
        rating = Rating("structure", "medium", N_("Give each of its jobs a function of its own."))
        add("nloc", rating, N_("`{name}` is {count} lines long (lizard)."))
    if function.parameter_count > rules.max_parameters:
        advice = N_("Group the values that travel together into one type.")
        message = N_("`{name}` takes {count} parameters (lizard).")
        add("parameter_count", Rating("structure", "low", advice), message)
    return excesses


def _finding(
    file: SourceFile, lines: list[str], line: int, name: str, rating: Rating, message: str
) -> Finding:
    return Finding(
        file=file.path,
        line=line,
        severity=rating.severity,
        category=rating.category,
        cwe=rating.cwe,
        message=message,
        quote=quote(lines[line - 1]),
        suggestion=rating.suggestion,
        evidence="analyser",
        rule=name,
    )

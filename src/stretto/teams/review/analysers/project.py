"""Finds what a change breaks anywhere in its project, by checking the head and then the base."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Sequence
from functools import cache

from stretto import Failed, step
from stretto.report.translation import Language, gettext
from stretto.teams.review.analysers.faults import Fault, changed_files
from stretto.teams.review.analysers.javascript import check_imports, is_javascript
from stretto.teams.review.analysers.programs import ANALYSER_SECONDS
from stretto.teams.review.analysers.python import check_types
from stretto.teams.review.filetypes import is_python
from stretto.teams.review.findings import FileResult, Finding, Place, quote
from stretto.teams.review.settings import Rules
from stretto.teams.review.versions import Versions

MAX_PLACES = 50
MAX_MESSAGE_LENGTH = 500
_CHECKERS = {"types": (is_python, check_types), "imports": (is_javascript, check_imports)}


async def broken_by(
    versions: Versions, rules: Rules, language: Language = "en"
) -> list[FileResult]:
    """Type errors in Python, and broken imports in JavaScript and TypeScript."""
    paths = [file.path for file in versions.change.files if file.is_diff]
    paths += [entry.file for entry in versions.change.unread]

    async def introduced(name: str) -> list[Finding]:
        now, before = await _CHECKERS[name][1](versions, language)
        return await asyncio.to_thread(_findings, now, before, versions)

    async def check(name: str) -> list[FileResult]:
        if not (suited := list(filter(_CHECKERS[name][0], paths))):
            return []
        found = await step(introduced, name=name).timeout(ANALYSER_SECONDS).optional()(name)
        if isinstance(found, Failed):
            failure = gettext(language, "an analyser failed: {reason}", reason=found.reason)
            return [FileResult(suited[0], [], [failure])]
        return [FileResult(finding.file, [finding], []) for finding in rules.rate(found)]

    checked = await asyncio.gather(*map(check, _CHECKERS))
    return [result for results in checked for result in results]


def _findings(now: Sequence[Fault], before: Sequence[Fault], versions: Versions) -> list[Finding]:
    files = changed_files(versions)
    lines = cache(versions.lines)

    def place(fault: Fault, *, in_base: bool = False) -> Place:
        text = (lines(fault.path, in_base=in_base) or [])[fault.line - 1 : fault.line]
        return Place(versions.spelled(fault.path), fault.line, quote("".join(text)))

    by_cause: defaultdict[str, list[Fault]] = defaultdict(list)
    # Named files are not a change, so with no base all their old faults would look new.
    unknown = {path for path, file in files.items() if not file.is_diff}
    for fault in _new(now, before, lambda f, in_base: place(f, in_base=in_base).quote):
        if versions.has_repository or fault.path not in unknown:
            by_cause[fault.cause].append(fault)
    added = {path: file.added_lines() for path, file in files.items()}
    findings = []
    for faults in by_cause.values():
        faults.sort(key=lambda f: (f.line not in added.get(f.path, ()), f.path, f.line))
        first, (here, *elsewhere) = faults[0], dict.fromkeys(map(place, faults[: MAX_PLACES + 1]))
        # A message may quote a literal from any file.
        message = versions.masker.prose(first.message)[:MAX_MESSAGE_LENGTH]
        findings.append(
            Finding(
                file=here.file,
                line=here.line,
                severity=first.severity,
                category="logic",
                cwe=None,
                message=message,
                quote=here.quote,
                suggestion=first.suggestion,
                evidence="analyser",
                rule=first.rule,
                places=tuple(elsewhere),
            )
        )
    return findings


def _new(
    now: Sequence[Fault], before: Sequence[Fault], text: Callable[[Fault, bool], str]
) -> list[Fault]:
    """Each old fault accounts for one of today's: the most alike, wherever it has moved."""
    new, old = [(f, text(f, False)) for f in now], [(f, text(f, True)) for f in before]
    likenesses: list[Callable[[Fault, str], Hashable]] = [
        lambda fault, line: (fault.path, fault.cause, line),
        lambda fault, line: (fault.cause, line),
        lambda fault, _: (fault.path, fault.cause),
        lambda fault, line: (fault.rule, line),  # A type or a module in its message was renamed.
        lambda fault, _: fault.cause,
    ]
    for key in likenesses:
        new, old = _unmatched(new, old, key), _unmatched(old, new, key)
    return [fault for fault, _ in new]


def _unmatched(
    these: list[tuple[Fault, str]],
    those: list[tuple[Fault, str]],
    key: Callable[[Fault, str], Hashable],
) -> list[tuple[Fault, str]]:
    spare, unmatched = Counter(key(*each) for each in those), []
    for each in these:
        spare[key(*each)] -= 1
        if spare[key(*each)] < 0:
            unmatched.append(each)
    return unmatched

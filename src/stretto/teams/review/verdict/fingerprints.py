"""Gives each finding an id that does not depend on its line's number."""

import hashlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import cache

from stretto.teams.review.change import Change, SourceFile
from stretto.teams.review.findings import Finding


def with_fingerprints(findings: Sequence[Finding], change: Change) -> list[Finding]:
    """Of the file, the rule and the line's text. A model's wording varies, so it has no part."""
    files, rooted = {file.path: file for file in change.files}, dict(change.project_paths)

    @cache
    def copies(path: str) -> dict[int, int]:
        return _copy_numbers(files[path]) if path in files else {}

    tags = {(secret.file, secret.line): secret.tag for secret in change.secrets}
    seen: Counter[tuple[object, ...]] = Counter()
    stamped = []
    # The least serious first, so that a worse claim on a known line never takes the known id.
    for finding in reversed(findings):
        rule = finding.rule or f"{finding.category}/{finding.cwe}"
        path = rooted.get(finding.file, finding.file)
        text = _bare(finding.quote) + tags.get((finding.file, finding.line), "")
        key = path, rule, text, copies(finding.file).get(finding.line, 0)
        seen[key] += 1
        digest = hashlib.sha256(ascii((*key, seen[key])).encode()).hexdigest()
        stamped.append(replace(finding, fingerprint=digest[:12]))
    return stamped[::-1]


def _copy_numbers(file: SourceFile) -> dict[int, int]:
    """Which copy of its text each line is. Added lines count last, so a new copy is new."""
    added = file.added_lines()
    seen: Counter[str] = Counter()
    numbers = {}
    for number, text in sorted(file.known_lines().items(), key=lambda line: line[0] in added):
        numbers[number] = seen[bare := _bare(text)]
        seen[bare] += 1
    return numbers


def _bare(text: str) -> str:
    return "".join(text.split())

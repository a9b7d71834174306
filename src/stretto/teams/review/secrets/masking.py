"""Masks secrets: in a change before it is stored or sent, and in a report before it is shown.

The report needs its own pass, because a finding can point to a secret that detection missed.
"""

import hashlib
import os
import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import fields, is_dataclass, replace
from functools import cache
from itertools import accumulate
from typing import Any

from stretto.report.markdown import escaped_line
from stretto.teams.ratings import Severity
from stretto.teams.review.change import ADDED, REMOVED, Change, Layer, Passage, Secret, SourceFile
from stretto.teams.review.findings import MAX_QUOTE_LENGTH, Finding, Fix, quote
from stretto.teams.review.report import Report
from stretto.teams.review.secrets.detection import (
    CREDENTIAL,
    MASK,
    PRIVATE_KEY,
    TOKEN_VARIABLES,
    URL_PASSWORD,
    Span,
    disjoint,
    secrets_in,
    with_masks,
)

_MIXED = re.compile(r"(?=.*\d)(?=.*[A-Za-z])\S{8,}")
_RUN = re.compile(r"[\w+/!#%*^~-]+(?:[.@][\w+/!#%*^~-]+)*=*", re.ASCII)
_PART = re.compile(r"[\w+-]+", re.ASCII)
_TEST_PATH = re.compile(
    r"(?i:(?<![a-z])(?:tests?|testdata|specs?|fixtures?|mocks?|examples?|samples?)(?![a-z]))"
    r"|Tests?\.\w+$"
)
_MESSAGES = {
    PRIVATE_KEY: "A private key is written here, where everyone with a copy can read it.",
    URL_PASSWORD: "An address holds a password, which everyone with a copy can read.",
    CREDENTIAL: "A password or key is written here, where everyone with a copy can read it.",
}
_OF_A_TOKEN = "An access token is written here, where everyone with a copy can read it."
_ADVICE = "Read it from the environment or a secret store, and replace the exposed one."

# Any run of this many characters of a value is hidden, so that a clipped copy is too.
PIECE = 10
# A shorter value is hidden only where it is written as a value: in quotes, or after `=` or `:`.
SHORTEST = 4
_SHORT_VALUE = re.compile(r"""(?:["'`]|[=:] ?)([^\s"'`=:]{1,3})(?=["'`@;]|\s|$)""")
# Programs read these, and none is free text.
_KEPT_FIELDS = frozenset(
    """
    file fingerprint rule cwe severity category evidence verdict risk state outcome contradicts
    language hunks
    """.split()
)

# These find the value of a secret on a line that a finding points to.
MAX_LINES_OF_A_VALUE = 200
_CWES = frozenset(f"CWE-{n}" for n in (256, 259, 260, 321, 540, 615, 798, 1392, 1393, 1394))
_NAME = r"(?:passw(?:or)?d|passphrase|pwd|secret|credential|token|(?:api|private|access)[-_ ]?key)"
_SECRET_RULE = re.compile(r"secret|gitleaks|trufflehog|credential|api-?key|/[SB]10[567]$", re.I)
_SECRET_MESSAGE = re.compile(
    rf"(?:hard.?coded|exposed|leaked|committed).{{0,40}}(?:{_NAME}|key\b)"
    rf"|(?:{_NAME}|key\b).{{0,40}}(?:hard.?coded|in the source)|硬编码",
    re.IGNORECASE,
)
# An unclosed literal runs to the end of the line, so that each is read once.
_LITERAL = re.compile(r"""("{3}|'{3}|["'`])((?>(?:\\.|(?!\1).)*))(?:\1|$)""")
_KEY = re.compile(r"[A-Za-z_. -]+")
_AFTER_A_KEY = re.compile(r":|\s*(?:=>|\]\s*=)")
_VARIABLE = re.compile(r"[A-Z]+(?:_[A-Z]+)+")
_UNQUOTED = re.compile(
    rf"{_NAME}\w{{0,30}}+(?:\s{{0,9}}[:=]\s{{0,9}}|>)([^\s\"'`;&<(\[]++)(?![\"'(\[])"
    r"|://[^\s:/@]{0,99}:([^\s@/]{1,200})@",
    re.IGNORECASE,
)
_LONG_WORD = re.compile(r"[\w+/!#$%^*~-]{7,}=*")
_CONTINUATION = re.compile(r"""\s*(?:\+\s*)?(?:[bru]?["'][^"']*["'][\s+\\);]*|[\w+/=]{16,}\W*)""")


def masked(change: Change) -> Change:
    """The change with each secret's value replaced, and those that it adds listed in `secrets`.

    Lines keep their numbers. Masking twice changes nothing.
    """
    # Another analyser may know a secret by a shape that is unknown here.
    masker = Masker(v for v in _reported_values(change.analysed, change) if _MIXED.fullmatch(v))
    found = [secret for file in change.files for secret in masker.learn_from(file)]
    for former in change.former:
        masker.learn(former.text, former.path)

    def layer(given: Layer) -> Layer:
        return replace(given, texts={p: t and masker.code(t, p) for p, t in given.texts.items()})

    if repository := change.repository:
        repository = replace(repository, head=layer(repository.head), base=layer(repository.base))

    def finding(given: Finding) -> Finding:
        lines = known(given.file)
        return replace(
            given,
            message=masker.prose(given.message),
            suggestion=masker.prose(given.suggestion),
            quote=quote(lines.get(given.line) or masker.prose(given.quote)),
        )

    files = {id(file): masker.file(file) for file in change.files}
    by_path = {file.path: file for file in files.values()}
    known = cache(lambda path: by_path[path].known_lines() if path in by_path else {})
    found = [replace(s, quote=quote(known(s.file).get(s.line, MASK))) for s in found]
    return replace(
        change,
        files=tuple(files[id(file)] for file in change.files),
        unread=tuple(replace(e, reason=e.reason and masker.prose(e.reason)) for e in change.unread),
        secrets=(*change.secrets, *found),
        description=masker.prose(change.description),
        guidelines=masker.prose(change.guidelines),
        rejections=tuple(replace(r, reason=masker.prose(r.reason)) for r in change.rejections),
        analysed=tuple(map(finding, change.analysed)),
        former=tuple(replace(f, text=masker.code(f.text, f.path)) for f in change.former),
        repository=repository,
    )


def without_secrets(report: Report, change: Change) -> Report:
    """The report with no secret's value in any text, and without the fixes that would hold one."""
    hide = cache(_Redactor(_report_values(report, change)).hide)
    files = {file.path: file for file in change.files}
    lines = cache(lambda path: files[path].known_lines() if path in files else {})

    def cleaned(value: Any) -> Any:
        if isinstance(value, str):
            return hide(value)
        if isinstance(value, tuple):
            return tuple(map(cleaned, value))
        if isinstance(value, Fix):
            return (
                value
                if (hide(value.text), hide(value.patch)) == (value.text, value.patch)
                else None
            )
        if not is_dataclass(value) or isinstance(value, type):
            return value
        names = (field.name for field in fields(value) if field.name not in _KEPT_FIELDS)
        changes = {name: cleaned(getattr(value, name)) for name in names}
        if isinstance(value, Finding) and len(value.quote) >= MAX_QUOTE_LENGTH:
            # Clipped, a secret may no longer look like one.
            changes["quote"] = quote(hide(lines(value.file).get(value.line, value.quote)))
        return replace(value, **changes)

    result: Report = cleaned(report)
    return result


def markdown_without_secrets(markdown: str, report: Report, change: Change) -> str:
    """For a rendered report, which also holds text from outside it, such as a run's errors."""
    # A value that is a plain word, such as "test", is also in the report's own wording and paths.
    values = {
        value
        for value in _report_values(report, change)
        if len(value) >= PIECE or (len(value) >= SHORTEST and not value.isalpha())
    }
    return _Redactor(values | set(map(escaped_line, values))).hide(markdown)


def secrets_of(file: SourceFile) -> tuple[Secret, ...]:
    return masked(Change((file,))).secrets


def finding_of(secret: Secret) -> Finding:
    # A key or a token has a shape that nobody makes up for a test, as they do a password.
    is_made_up = secret.kind in (CREDENTIAL, URL_PASSWORD) and _TEST_PATH.search(secret.file)
    severity: Severity = "low" if is_made_up else "high"
    return Finding(
        file=secret.file,
        line=secret.line,
        severity=severity,
        category="security",
        cwe="CWE-798",
        message=_MESSAGES.get(secret.kind, _OF_A_TOKEN),
        quote=secret.quote,
        suggestion=_ADVICE,
        evidence="analyser",
        rule=f"secrets/{secret.kind}",
    )


class Masker:
    """Masks what looks like a secret, and copies of the secrets that it has learnt."""

    def __init__(self, known: Iterable[str] = ()) -> None:
        self._values = {*known, *_tokens()}
        self._spans = cache(secrets_in)

    def learn(self, text: str, path: str, *, is_excerpt: bool = False) -> list[Span]:
        spans = self._spans(text, path, is_excerpt=is_excerpt)
        is_key = False
        for span in spans:
            is_key = span.kind == PRIVATE_KEY or (is_key and not span.kind)
            if span.kind or (is_key and span.end - span.start >= 16):
                self._values.add(text[span.start : span.end])
        return spans

    def learn_from(self, file: SourceFile) -> list[Secret]:
        """Gives the secrets on the lines that the change writes."""
        texts = [] if file.whole is None else [(1, file.whole)]
        for passage in file.passages:
            if REMOVED in (passage.marks or ""):
                self.learn(_side(passage, without=ADDED), file.path, is_excerpt=True)
            if file.whole is None:
                texts.append((passage.start, _side(passage, without=REMOVED)))
        found: dict[int, Secret] = {}
        for first, text in texts:
            spans = self.learn(text, file.path, is_excerpt=file.whole is None)
            ends = list(accumulate(len(line) + 1 for line in text.split("\n"))) if spans else []
            for start, end, kind in spans:
                line = first + bisect_right(ends, start)
                if kind and line not in found:
                    tag = hashlib.sha256(text[start:end].encode()).hexdigest()[:2]
                    found[line] = Secret(file.path, line, kind, "", tag)
        written = file.added_lines() if file.is_diff else found
        return [secret for line, secret in found.items() if line in written]

    def file(self, file: SourceFile) -> SourceFile:
        whole = file.whole and self.code(file.whole, file.path)
        lines = whole.split("\n") if whole and whole != file.whole else None
        return replace(
            file,
            whole=whole,
            passages=tuple(self._passage(passage, file, lines) for passage in file.passages),
        )

    def code(self, text: str, path: str, *, is_excerpt: bool = False) -> str:
        spans = self._spans(text, path, is_excerpt=is_excerpt)
        copies = (span for span in self._copies(text) if not _may_be_a_name(text, span))
        return with_masks(text, disjoint([*spans, *copies]))

    def prose(self, text: str) -> str:
        spans = self._spans(text, "", is_excerpt=True)
        return with_masks(text, disjoint([*spans, *self._copies(text)]))

    def _passage(self, passage: Passage, file: SourceFile, lines: list[str] | None) -> Passage:
        """`lines` are those of the whole file, if anything in it was masked."""
        marks = passage.marks or ADDED * (passage.text.count("\n") + 1)
        new, old = _side(passage, without=REMOVED).split("\n"), []
        if file.whole is None:
            new = self.code("\n".join(new), file.path, is_excerpt=True).split("\n")
        elif lines:
            own = lines[passage.start - 1 : passage.start - 1 + len(new)]
            new = [
                mine if MASK in mine else text for mine, text in zip(own, new, strict=False)
            ] + new[len(own) :]
        if REMOVED in marks:
            before = self.code(_side(passage, without=ADDED), file.path, is_excerpt=True)
            old = before.split("\n")
        news, olds, rows = iter(new), iter(old), []
        for mark in marks:
            was = "" if mark == ADDED else next(olds, "")
            rows.append(was if mark == REMOVED else next(news))
        return replace(passage, text="\n".join(rows), why=self.prose(passage.why))

    def _copies(self, text: str) -> Iterator[Span]:
        for pattern in (_RUN, _PART) if self._values else ():
            if not self._values.isdisjoint(pattern.findall(text)):
                copies = (found for found in pattern.finditer(text) if found[0] in self._values)
                yield from (Span(*found.span(), None) for found in copies if len(found[0]) >= 6)


def _may_be_a_name(text: str, span: Span) -> bool:
    """A password such as `postgres` is also a word of the code, which has to stay readable."""
    value = text[span.start : span.end]
    is_quoted = text[span.start - 1 : span.start] in ("'", '"')
    is_word = re.fullmatch(r"[A-Za-z_-]+|[\d.]+", value) is not None
    return len(value) < 20 and (is_word or (value.isidentifier() and not is_quoted))


def _side(passage: Passage, without: str) -> str:
    if not passage.marks:
        return passage.text
    return "\n".join(text for mark, text in passage.marked() if mark != without)


def _report_values(report: Report, change: Change) -> set[str]:
    suppressed = (finding for suppression in report.suppressions for finding in suppression.hides)
    set_aside = (*report.baselined, *report.rejected, *report.dismissed, *suppressed)
    findings = (*change.analysed, *report.findings, *set_aside)
    return _reported_values(findings, change) | _tokens()


class _Redactor:
    """Looks each place in a text up in a set, so that many secrets cost no more than one."""

    def __init__(self, values: set[str]) -> None:
        self._pieces = {
            value[start : start + PIECE]
            for value in values - {MASK}
            for start in range(max(len(value) - PIECE, 0) + 1)
        }
        self._lengths = {len(piece) for piece in self._pieces if len(piece) >= SHORTEST}

    def hide(self, text: str) -> str:
        parts: list[str] = []
        position = 0
        for start, end in sorted(self._spans(text)):
            if start > position or not parts:
                parts += [text[position:start], MASK]
            position = max(position, end)
        return "".join([*parts, text[position:]])

    def _spans(self, text: str) -> Iterator[tuple[int, int]]:
        yield from ((start, end) for start, end, _ in secrets_in(text))
        yield from (f.span(1) for f in _SHORT_VALUE.finditer(text) if f[1] in self._pieces)
        for length in self._lengths:
            for start in range(len(text) - length + 1):
                end = start + length
                if text[start:end] in self._pieces and not _is_inside_a_word(text, start, end):
                    yield start, end


def _is_inside_a_word(text: str, start: int, end: int) -> bool:
    """As the password "test" is in "latest"."""
    if end - start == PIECE or not text[start:end].isalpha():
        return False
    neighbours = text[max(start - 1, 0) : start] + text[end : end + 1]
    return any(letter.isascii() and letter.isalpha() for letter in neighbours)


def _is_about_a_secret(finding: Finding) -> bool:
    return bool(
        finding.cwe in _CWES
        or _SECRET_RULE.search(finding.rule or "")
        or _SECRET_MESSAGE.search(finding.message)
    )


def _reported_values(findings: Iterable[Finding], change: Change) -> set[str]:
    """The values of secrets that a model or an analyser reported, which detection may miss."""
    secrets = [finding for finding in findings if _is_about_a_secret(finding)]
    paths = {finding.file for finding in secrets}
    files = [file for file in change.files if file.path in paths]
    lines = {file.path: file.known_lines() for file in files}
    values: set[str] = set()
    for (path, number), quoted in {(f.file, f.line): f.quote for f in secrets}.items():
        known = lines.get(path, {})
        if MASK in (line := known.get(number, quoted)):
            continue
        values.update(_values_on(line))
        values.update(_continued(known, number))
    # A proof's run before the change can show the secret that this one replaces.
    for removed in (line for file in files for edit in file.edits() for line in edit.removed):
        values.update(removed[start:end] for start, end, _ in secrets_in(removed))
    return {value.strip() for value in values} - {""}


def _values_on(line: str) -> list[str]:
    literals = [
        found[2]
        for found in _LITERAL.finditer(line)
        if not (_KEY.fullmatch(found[2]) and _AFTER_A_KEY.match(line, found.end()))
    ]
    if len(literals) > 1 and _VARIABLE.fullmatch(literals[0]):  # As in getenv("DB_PASS", "…").
        del literals[0]
    values = [*literals, *(re.sub(r"\\(.)", r"\1", literal) for literal in literals)]
    values += [found[1] or found[2] for found in _UNQUOTED.finditer(line)]
    values += [word for word in _LONG_WORD.findall(line) if _is_mixed(word)]
    code = re.split(r"\s(?:#|//)", line)[0]
    if not _LITERAL.search(code):  # As in YAML, a .env file or a Dockerfile.
        name, *value = re.split("[:=]", code, maxsplit=1)
        values += [text.strip().rstrip(";,") for text in value or name.split()[-1:]]
    return [value for value in values if any(map(str.isalnum, value))]


def _is_mixed(word: str) -> bool:
    return any(map(str.isdigit, word)) and any(map(str.isalpha, word))


def _continued(lines: dict[int, str], start: int) -> Iterator[str]:
    """The further lines of a private key, of a long string, or of a YAML block."""
    first = lines.get(start, "").rstrip()
    closing = next((q for q in ('"""', "'''", "`") if first.count(q) % 2), None)
    is_unfinished = first.endswith(("|", ">", "|-", ">-", "=", ":"))
    for number in range(start + 1, start + MAX_LINES_OF_A_VALUE):
        line = lines.get(number, "")
        if closing:
            yield line.partition(closing)[0]
            if closing in line:
                return
        elif _CONTINUATION.fullmatch(line) or (is_unfinished and number == start + 1):
            yield line.strip(" \t+\"');\\")
        else:
            return


def _tokens() -> set[str]:
    return {os.environ.get(name, "").strip() for name in TOKEN_VARIABLES} - {""}

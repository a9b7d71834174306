"""A change without its secrets. This is what is stored, and what models and analysers read."""

import hashlib
import os
import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache
from itertools import accumulate

from stretto.teams.ratings import Severity
from stretto.teams.review.change import ADDED, REMOVED, Change, Passage, Secret, SourceFile
from stretto.teams.review.findings import Finding, quote
from stretto.teams.review.github.pull import TOKEN_VARIABLES
from stretto.teams.review.secrets.detection import (
    CREDENTIAL,
    MASK,
    PRIVATE_KEY,
    URL_PASSWORD,
    Span,
    disjoint,
    secrets_in,
    with_masks,
)
from stretto.teams.review.secrets.reported import secret_values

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


def masked(change: Change) -> Change:
    """The change with each secret's value replaced, and those that it adds listed in `secrets`.

    Lines keep their numbers. Masking twice changes nothing.
    """
    # Another analyser may know a secret by a shape that is unknown here.
    masker = Masker(v for v in secret_values(change.analysed, change) if _MIXED.fullmatch(v))
    found = [secret for file in change.files for secret in masker.learn_from(file)]
    for former in change.former:
        masker.learn(former.text, former.path)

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
        analysed=tuple(map(finding, change.analysed)),
        former=tuple(replace(f, text=masker.code(f.text, f.path)) for f in change.former),
    )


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
        tokens = (os.environ.get(name, "").strip() for name in TOKEN_VARIABLES)
        self._values = {*known, *tokens} - {""}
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
            related=tuple(replace(e, text=self.code(e.text, e.path)) for e in file.related),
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

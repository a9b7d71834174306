"""The values of the secrets that detection missed, and that a model or an analyser reported."""

import re
from collections.abc import Iterable, Iterator

from stretto.teams.review.change import Change
from stretto.teams.review.findings import Finding
from stretto.teams.review.secrets.detection import MASK, secrets_in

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
_WORD = re.compile(r"[\w+/!#$%^*~-]{7,}=*")
_CONTINUATION = re.compile(r"""\s*(?:\+\s*)?(?:[bru]?["'][^"']*["'][\s+\\);]*|[\w+/=]{16,}\W*)""")


def is_about_a_secret(finding: Finding) -> bool:
    return bool(
        finding.cwe in _CWES
        or _SECRET_RULE.search(finding.rule or "")
        or _SECRET_MESSAGE.search(finding.message)
    )


def secret_values(findings: Iterable[Finding], change: Change) -> set[str]:
    secrets = [finding for finding in findings if is_about_a_secret(finding)]
    paths = {finding.file for finding in secrets}
    files = [file for file in change.files if file.path in paths]
    lines = {file.path: file.known_lines() for file in files}
    values: set[str] = set()
    for (path, number), quote in {(f.file, f.line): f.quote for f in secrets}.items():
        known = lines.get(path, {})
        if MASK in (line := known.get(number, quote)):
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
    values += [word for word in _WORD.findall(line) if _is_mixed(word)]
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

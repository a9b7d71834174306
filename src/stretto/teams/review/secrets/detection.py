"""Finds the secrets in a text, by their shape or by the name that they are given."""

import base64
import binascii
import re
from collections.abc import Iterable, Iterator
from pathlib import PurePosixPath
from typing import NamedTuple

from stretto.teams.review.filetypes import kind_of

MASK = "[redacted]"
GITHUB_TOKENS, GITLAB_TOKENS = ("GITHUB_TOKEN", "GH_TOKEN"), ("GITLAB_TOKEN",)
TOKEN_VARIABLES = (*GITHUB_TOKENS, *GITLAB_TOKENS, "CI_JOB_TOKEN")
PRIVATE_KEY, URL_PASSWORD, CREDENTIAL = "private-key", "url-password", "credential"

# A backslash may stand before `_` where the text is Markdown.
_TOKENS = {
    "github": r"gh[pousr]\\?_\w{20,}|github\\?_pat\\?_[\w\\]{20,}",
    "gitlab": r"gl(?:pat|dt|rt|ptt|cbt|oas)-[\w.-]{20,}",
    "aws": r"(?:AKIA|ASIA)[A-Z0-9]{16}\b",
    "google": r"AIza[\w-]{35}|GOCSPX-[\w-]{20,}|ya29\.[\w-]{30,}",
    "azure": r"[\w.~-]{3}\dQ~[\w.~-]{31,34}",
    "alibaba": r"LTAI[^\W_]{12,20}\b",
    "tencent": r"AKID[^\W_]{32}\b",
    "slack": r"xox[abeprs]-[\w-]{10,}|xapp-\d-[\w-]{20,}",
    "stripe": r"[sr]k\\?_(?:live|test)\\?_\w{16,}|whsec_[\w+/]{24,}",
    "model": r"sk-[\w-]{20,}|(?:hf|gsk|r8)\\?_[^\W_]{30,}|(?:xai|pplx)-[^\W_]{40,}",
    "registry": r"npm\\?_[^\W_]{30,}|pypi-Ag[\w-]{20,}|rubygems_\w{48}|dckr_pat_[\w-]{20,}",
    "sendgrid": r"SG\.[\w-]{20,30}\.[\w-]{20,}",
    "shopify": r"shp(?:at|ss|ca|pa)_[0-9a-f]{32}",
    "digitalocean": r"do[opr]_v1_[0-9a-f]{64}",
    "databricks": r"dapi[0-9a-f]{32}",
    "vault": r"hv[sb]\.[\w-]{24,}",
    "telegram": r"\d{8,10}:AA[\w-]{33}",
    "age": r"AGE-SECRET-KEY-1[0-9A-Z]{58}",
    "jwt": r"(?<![_-])eyJ[\w-]{8,}+\.eyJ[\w-]{8,}+\.[\w-]*",
}
# It starts a word, or follows an escape such as \n or %3D.
_TOKEN = re.compile(
    r"(?:(?<![^\W_])|(?<=\\[nrt])|(?<=%[23][0-9A-F])|(?<=/bot))(?:"
    + "|".join(f"(?P<{name}>{shape})" for name, shape in _TOKENS.items())
    + ")",
    re.ASCII,
)
_WORD = re.compile(r"[\w\\.:~+/%-]{15,}", re.ASCII)
_IN_CONTEXT = re.compile(
    r"(?=[hd/?&;B])"  # Its first characters, to pass quickly over all others.
    r"(?:hooks\.slack\.com/(?:services|workflows)/|discord(?:app)?\.com/api/webhooks/"
    r"|/bot/v2/hook/|[?&;](?:sig|X-Amz-Signature|key|access_token)=|\b(?:Bearer|Basic) )"
    r"([\w/+=%.~-]{16,})",
    re.ASCII,
)
_URL = re.compile(r"://([^\s:/@\"'`]{0,99}):([^\s/\"'`<>(){}|;\\]{3,200})@[\w\[${]")
_KEY_BLOCK = re.compile(
    r"-----? ?BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY[A-Z ]{0,9}-----?|^Private-Lines: \d+", re.MULTILINE
)
_KEY_END = re.compile(r"-----? ?END |Private-MAC")
_KEY_HEADER = re.compile(r"(?:Proc-Type|DEK-Info|Version|Comment): [^\n\\]*")
# What joins the lines of a key in source code: quotes, escapes, operators and comment signs.
_KEY_PART = re.compile(r"""\\[nr]|[bru]["']|(?P<data>(?:[A-Za-z0-9+/=]|\\/)+)|[\s"'`,.#*>\\()-]""")
_KEY_LINES = re.compile(r"""(?m)^[ \t"']*([A-Za-z0-9+/]{60,76}={0,2})(?:\\n)?["', +\\]*$""")
_BASE64 = re.compile(r"[A-Za-z0-9+/]{24,}={0,2}")
_PASSWORD = r"passw(?:or)?d|passphrase|(?<![a-z])(?:pass|pwd)|secret|密码|口令"
_KEY = (
    r"token|credentials?|密钥|(?<![a-z])auth"
    r"|(?:api|app|access|account|auth|secret|private|signing|encryption|master|license)[-_. ]?key"
)
_NAME = re.compile(
    r"(?=[pstckaeml密口])"
    rf"(?:(?P<password>{_PASSWORD})|{_KEY}|(?P<vague>key))"
    r"(?>(?:[-_]?(?:key|base|value|\d{1,9})){0,4})(?![a-z])"
)
_QUOTED = re.compile(
    r"""(?:\\?["'`]\]?)?[ ]{0,40}(?::[ ]?[\w&.\[\]]{1,20}[ ]?(?==)|[ ]string[ ])?
    (?P<sign> \)?[ ]?(?:\|\||\?\?|or\b) | :=|=>|[=!]==?|[:=(] | (?<=["']), | (?<=")[ ]value=)
    [ \t]{0,40}(?:\n[ \t]{0,40})?(?:\[\]byte\(|[bru@])?
    \\?(?P<quote>["'`])(?P<value>(?>(?:(?!\\?(?P=quote))[^\n]){3,4000}))\\?(?P=quote)""",
    re.VERBOSE,
)
_BARE = re.compile(
    r"""(?P<sign>=|[ \t]{0,40}[:=][ \t]{0,40}(?:[|>]-?\n[ \t]+)?|>|[ ](?=\S+[ \t]*$))
    (?P<value>[^\s"'`;&<>,\\(){}\[\]|]{3,4000}+)(?=[\s"'`;&,]|</|\\n|$)""",
    re.VERBOSE | re.MULTILINE,
)
# No-break spaces and full-width forms. Each is one character, so positions stay as they are.
_AS_ASCII = {0xA0: " ", 0x3000: " "} | {code: chr(code - 0xFEE0) for code in range(0xFF01, 0xFF5F)}
_SHORT_KEY = re.compile(r"(?=.*\d)(?=.*[A-Za-z])[\w-]{8,}", re.ASCII)
_SETTING = re.compile(r"""(?m)^[ \t#]*(?:export )?[\w.:/@-]+[ \t]*=[ \t]*["']?([^\n]*[^\s"'])""")
# A port, a server, a file or an option: a reviewer has to see where these point.
_PLAIN_SETTING = re.compile(r"[\d.]{1,5}|\w+://[\w.:-]+/?|\.{1,2}/\S+|/[a-z]+/\S+|--.*")
_PGPASS = re.compile(r"(?m)^(?:[^:\n#]*:){4}(.+)$")
_NETRC = re.compile(r"\bpassword[ \t]+(\S+)")
_PLACEHOLDER = re.compile(
    r"your|example|sample|dummy|placeholder|change.?(?:me|it|this)|replace|redacted|\btodo\b"
    r"|xxx|\*\*\*|\.\.\.|…|^<.*>$|^[$%@]\w+%?$|^\$\D|[$#]\{|\{\{|\{\w*\}|%\(?\w*\)?s$",
    re.IGNORECASE,
)
_NO_VALUE = frozenset(
    """
    true false none null nil yes off undefined string str required optional hidden include omit
    inherit test testing mock fake foo bar empty unset default
    """.split()
)
_NAMES_A_SECRET = re.compile(r"pass|pwd|secret|token|key|credential|auth", re.IGNORECASE)
# A command is never masked, or it would go unreviewed.
_COMMAND = re.compile(r"\$\(|`|\w\(.{0,200}\)|\s[|&;<>]|[|&;<>]\s")
_REFERENCE = re.compile(r"(?:~|\.{0,2})/[\w.-]+(?:/[\w.-]+)*$|\w+://|[a-z_]+(?:\.[A-Za-z_]\w*)+$")
_SHELLS = (".sh", ".bash", ".zsh", ".bat", ".cmd", ".envrc", ".cnf", ".service", "makefile")
_CREDENTIALS = ("credentials", ".pypirc", ".npmrc", ".s3cfg", ".boto", "config")
_TEMPLATES = (".example", ".sample", ".template", ".dist")


class Span(NamedTuple):
    """A secret, or one line of a longer one."""

    start: int
    end: int
    kind: str | None
    """None for what is masked without a finding: it may be harmless, or is reported elsewhere."""


def secrets_in(text: str, path: str = "", *, is_excerpt: bool = False) -> list[Span]:
    """In order, and without overlaps. An excerpt may start in the middle of a private key."""
    name = PurePosixPath(path).name.lower()
    found = [*_by_shape(text), *_encoded(text), *_named(text, name), *_by_file(text, name)]
    if is_excerpt:
        found += [Span(*m.span(1), None) for m in _KEY_LINES.finditer(text) if _is_random(m[1])]
    return disjoint(span for span in found if text[span.start : span.end] != MASK)


def disjoint(spans: Iterable[Span]) -> list[Span]:
    joined: list[Span] = []
    for span in sorted(spans, key=lambda span: span.start):
        if joined and span.start < joined[-1].end:
            last = joined.pop()
            span = Span(last.start, max(last.end, span.end), last.kind or span.kind)
        joined.append(span)
    return joined


def with_masks(text: str, spans: Iterable[Span]) -> str:
    parts, position = [], 0
    for span in spans:
        parts += [text[position : span.start], MASK]
        position = span.end
    return "".join([*parts, text[position:]])


def masked_text(text: str, path: str = "") -> str:
    return with_masks(text, secrets_in(text, path, is_excerpt=True))


def _by_shape(text: str) -> Iterator[Span]:
    for word in _WORD.finditer(text):
        for token in _TOKEN.finditer(text, word.start(), word.end()):
            # Names in code can start as tokens do, such as the CSS class sk-fading-circle.
            may_be_a_name = token[0].startswith("sk-") or not re.search(r"\d", token[0])
            is_a_name = may_be_a_name and _is_words(token[0])
            if not is_a_name and not re.search("(?i)xxxxxx|example|your[-_]", token[0]):
                yield Span(*token.span(), f"{token.lastgroup}-token")
    for found in _IN_CONTEXT.finditer(text):
        if _is_random(found[1]) and not _PLACEHOLDER.search(found[1]):
            yield Span(*found.span(1), CREDENTIAL)
    for url in _URL.finditer(text):
        if not _is_placeholder(url[2]):
            # A service's default, as in postgres:postgres, is known to all.
            yield Span(*url.span(2), URL_PASSWORD if url[1] != url[2] else None)
    position = 0
    has_key = "PRIVATE KEY" in text or "Private-Lines" in text
    while has_key and (block := _KEY_BLOCK.search(text, position)):
        lines = list(_key_lines(text, block.end()))
        position = lines[-1].end if lines else block.end()
        yield from lines


def _key_lines(text: str, position: int) -> Iterator[Span]:
    kind: str | None = PRIVATE_KEY
    while not _KEY_END.match(text, position):
        if not (part := _KEY_HEADER.match(text, position) or _KEY_PART.match(text, position)):
            return
        position = part.end()
        if part.lastgroup != "data" or not part[0].strip("+/="):
            continue
        is_last = not kind and _KEY_END.search(text, position, position + 120)
        if len(part[0]) < 16 and not is_last:
            return
        yield Span(*part.span(), kind)
        kind = None


def _encoded(text: str) -> Iterator[Span]:
    """Base64 that holds a secret, as Kubernetes and CI services keep them."""
    for found in _BASE64.finditer(text):
        try:
            decoded = base64.b64decode(found[0].rstrip("=") + "==").decode("ascii")
        except (binascii.Error, UnicodeDecodeError):
            continue
        if kind := next((span.kind for span in _by_shape(decoded) if span.kind), None):
            yield Span(*found.span(), kind)


def _named(text: str, name: str) -> Iterator[Span]:
    """Values that are assigned to a name such as `password` or `api_key`."""
    is_settings = kind_of(name) == "settings" or name in _CREDENTIALS or name.endswith(_SHELLS)
    # `lower` would change the length of a few letters.
    lowered = re.sub("[A-Z]+", lambda word: word[0].lower(), text) if "İ" in text else text.lower()
    text = text.translate(_AS_ASCII)
    for label in _NAME.finditer(lowered):
        # Most keys are a map's. A service's is a constant, with a capital in its name.
        if label["vague"] and text.startswith(label[0], label.start()):
            continue
        is_password = bool(label["password"])
        if found := _QUOTED.match(text, label.end()):
            # After these a string is as often a name as a value.
            is_certain = found["sign"] not in ("(", ",", "==", "!=", "===", "!==")
            is_certain = is_certain and (found["sign"] != ":" or not found["value"].isalpha())
            is_certain = is_certain or (is_settings and name.endswith((".yml", ".yaml")))
        elif found := _BARE.match(text, label.end()):
            line = text[max(label.start() - 200, 0) : label.start()].rpartition("\n")[2]
            is_option = found["sign"] == "=" and re.search(r"(;|--|[?&])[\w-]*$", line) is not None
            is_line = re.fullmatch(r"[\s<-]*(?:export |ENV |ARG |set )?[\w./:-]*", line) is not None
            is_certain = is_option or (is_settings and is_line and found["sign"] != " ")
            is_certain = is_certain or (is_settings and line.startswith("ENV "))
            is_code = kind_of(name) == "code" and name != "" and not is_settings
            if not is_certain and is_code and not re.search(r"""["'`#]|//|^\s*\*""", line):
                continue  # Outside a string or a comment, it is a variable.
        else:
            continue
        value = found["value"]
        if label["vague"]:
            if is_certain and _is_long_key(value):
                yield Span(*found.span("value"), None if _is_public(text, label) else CREDENTIAL)
        elif _is_a_secret(value, is_password=is_password and is_certain):
            yield Span(*found.span("value"), CREDENTIAL)
        elif is_certain and _SHORT_KEY.fullmatch(value) and not _is_placeholder(value):
            yield Span(*found.span("value"), CREDENTIAL if value.isalnum() else None)


def _is_long_key(value: str) -> bool:
    return len(value) >= 20 and _is_a_secret(value, is_password=False)


def _is_public(text: str, label: re.Match[str]) -> bool:
    name = text[max(label.start() - 12, 0) : label.start()]
    return re.search("(?i)(?:pub|cache|site|partition|sort|primary|idempotency)", name) is not None


def _by_file(text: str, name: str) -> Iterator[Span]:
    """In a file that exists to hold secrets, no name has to say so."""
    if pattern := {".pgpass": _PGPASS, ".netrc": _NETRC, "_netrc": _NETRC}.get(name):
        yield from (Span(*found.span(1), CREDENTIAL) for found in pattern.finditer(text))
    is_env = name == ".env" or name.startswith(".env.") or name.endswith(".env")
    if is_env and not name.endswith(_TEMPLATES):
        for found in _SETTING.finditer(text):
            value = found[1]
            is_plain = value.lower() in _NO_VALUE or _PLAIN_SETTING.fullmatch(value)
            if not (is_plain or _COMMAND.search(value)):
                yield Span(*found.span(1), CREDENTIAL if _is_random(value) else None)
    if name.endswith(".key") and _is_random(key := text.strip()) and "\n" not in key:
        yield Span(text.index(key), text.index(key) + len(key), PRIVATE_KEY)


def _is_a_secret(value: str, *, is_password: bool) -> bool:
    """Any word may be a password. A key has to look random."""
    if _is_random(value):
        return not _PLACEHOLDER.search(value) and not _REFERENCE.match(value)
    if _is_placeholder(value) or _COMMAND.search(value) or _REFERENCE.match(value):
        return False
    if not is_password or len(value) < 4 or not re.search("[A-Za-z0-9]", value):
        return False
    is_label = (
        re.fullmatch(r"[A-Z]+(?:_[A-Z0-9]+)+|[A-Z][a-z]+|\W.*\W|[~^<>=v]*\d+\.[\dx]+\.\S+", value)
        is not None
    )
    is_prose = " " in value and re.fullmatch("[a-z]+( [a-z]+){2,}", value) is None
    # A translation of the word "password" has no digit in it.
    is_typed = value.isascii() or (" " not in value and any(map(str.isdigit, value)))
    return is_typed and not is_label and not is_prose


def _is_placeholder(value: str) -> bool:
    is_a_name = _NAMES_A_SECRET.search(value) and re.fullmatch(r"[A-Za-z_. :/-]+", value)
    return bool(is_a_name or value.lower() in _NO_VALUE or _PLACEHOLDER.search(value))


def _is_random(value: str) -> bool:
    if len(value) < 12 or not re.fullmatch(r"[\w+/=.~!#%*@^:$-]+", value, re.ASCII):
        return False
    return len(set(value)) > 5 and not _is_words(value) and ":/" not in value


def _is_words(value: str) -> bool:
    """Words and numbers, as people join them in names, split into few pieces for their length."""
    pieces = re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+", value)
    numbers = sum(map(str.isdigit, pieces))
    longest = max(map(len, re.findall(r"[^\W_]+", value)), default=0)
    if numbers >= 3 and longest >= 8:
        return False
    if numbers and longest >= 20 and not re.search(r"[a-z]{6}", value):
        return False
    is_long = max(map(len, pieces), default=0) >= 20
    return not is_long and (longest < 12 or sum(map(len, pieces)) >= 3 * len(pieces))

"""The examples in a text about Python code. Code reads them, so they are its author's own words."""

import ast
import builtins
import doctest
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from stretto.documents.python import compiles, parse, parse_snippet

MAX_EXAMPLES = 200
MAX_LINE = 1000
_ARROW = re.compile(
    r"\)`?\s*\#?\s*(==>|=>|-+>|==|=|[➞→⇒]|返回"
    r"|(?:should |must |will )?(?:returns?|gives?|raises?)\b)[\s:]*(?:an? )?`?"
)
# In a report of a bug, what a call gives is what it should not give.
_COMPLAINT = re.compile(
    r"\b(currently|today|at present|now|instead of|wrong(ly)?|incorrect(ly)?|bug|used to)\b"
    r"|目前|现在|错误|而不是",
    re.IGNORECASE,
)
_WISH = re.compile(r"\b(should|must|expected)\b|应该|应当", re.IGNORECASE)
_THOUSANDS = re.compile(r"-?\d{1,3},\d{3}")
_CALL_START = re.compile(r"(?<![\w.])[A-Za-z_]\w*\(", re.ASCII)
_END_OF_VALUE = re.compile(r"$|`|[,.;]\s|[,.;]$|\s+(?:#|and\b|because\b|since\b|\()|[，。；]")
_WORDS_BETWEEN = r"[^\d\[\]]{0,30}(?<!-)"
_QUOTED = re.compile(r"""(?<!\w)(?:"[^"]*"|'[^']*')""")
_STRING = re.compile(r"""(?<![A-Za-z0-9])(?:"[^"]*"|'[^']*'|“[^“”]*”|‘.*?’(?![A-Za-z]))""")
_FOR_MODULES_ONLY = re.compile(r"\bimport *\*|\bfrom __future__ ")
# Word processors and chat programs put these in place of the quotes that were typed.
_STRAIGHT = str.maketrans("‘’“”", "''\"\"")
_SPELLINGS = {"true": "True", "false": "False", "null": "None"}


@dataclass(frozen=True)
class Case:
    """A Python expression, and the literal that it gives or else the exception that it raises."""

    call: str
    expected: str
    setup: tuple[str, ...] = ()

    @property
    def names(self) -> set[str]:
        """The names that it needs from elsewhere."""
        module = parse("\n".join([*self.setup, self.call]))
        nodes = list(ast.walk(module)) if module else []
        names = [node for node in nodes if isinstance(node, ast.Name)]
        bound = {name.id for name in names if isinstance(name.ctx, ast.Store)}
        bound |= {node.arg for node in nodes if isinstance(node, ast.arg)}
        bound |= {node.asname or node.name for node in nodes if isinstance(node, ast.alias)}
        return {name.id for name in names} - bound

    def runs_with(self, known: Collection[str]) -> bool:
        return all(name in known or hasattr(builtins, name) for name in self.names)

    def is_quoted_in(self, text: str) -> bool:
        """Whether the text gives these arguments and then this result, in any wording."""
        call = _expression(self.call)
        if not isinstance(call, ast.Call):
            return False
        values = [*call.args, *(keyword.value for keyword in call.keywords)]
        arguments = [_bare(ast.unparse(value)) for value in values]
        pattern = _WORDS_BETWEEN.join(map(re.escape, [*arguments, _bare(self.expected)]))
        is_distinctive = len("".join(arguments)) > 2
        return is_distinctive and bool(re.search(rf"(?<![\d-]){pattern}(?!\.?\d)", _bare(text)))


def _bare(text: str) -> str:
    return re.sub(r"""[\s"'`]""", "", text.translate(_STRAIGHT))


def case_of(call: str, expected: str, setup: Sequence[str] = ()) -> Case | None:
    """In one spelling, so that equal cases compare equal. None unless it is well formed."""
    expression, value = _expression(call), _expression(_SPELLINGS.get(expected.strip(), expected))
    if not (expression and value and any(isinstance(n, ast.Call) for n in ast.walk(expression))):
        return None
    if not compiles(ast.unparse(expression)):
        return None
    if not is_exception(ast.unparse(value)):
        try:
            ast.literal_eval(value)
        except (ValueError, TypeError):
            return None
    return Case(ast.unparse(expression), ast.unparse(value), tuple(setup))


def examples_in(text: str) -> list[Case]:
    return list(dict.fromkeys([*_doctests(text), *inline_examples_in(text)]))[:MAX_EXAMPLES]


def doctests_in(text: str) -> list[doctest.Example]:
    # A closing quote or fence would be read as the last example's output.
    text = re.sub(r"(?m)(\"\"\"|'''|`{3,}\w*)\s*$", "\n", "\n".join(_lines(text)))
    try:
        examples = doctest.DocTestParser().get_examples(text)
    except ValueError:  # Uneven indentation.
        return []
    return [example for example in examples if not example.options.get(doctest.SKIP)]


def inline_examples_in(text: str) -> Iterator[Case]:
    return (case for line in _lines(text) for case in _inline(line))


def _lines(text: str) -> list[str]:
    return [_straightened(line) for line in text.split("\n") if len(line) <= MAX_LINE]


def _straightened(line: str) -> str:
    """Curly quotes around a value become plain. Those inside a string are part of its value."""

    def plain(string: re.Match[str]) -> str:
        if string[0][0] not in "‘“":
            return string[0]
        text = string[0][1:-1]
        quote = "'" if '"' in text else '"'
        return quote + text + quote

    return _STRING.sub(plain, line)


def _doctests(text: str) -> Iterator[Case]:
    setup: list[str] = []
    for example in doctests_in(text):
        if case := _doctest_case(example, setup):
            yield case
            if setup and not example.exc_msg:  # It may change the state for the next.
                setup.append(case.call)
        elif not example.want and _can_set_up(example.source):
            setup.append(example.source.rstrip())


def _can_set_up(source: str) -> bool:
    """A case runs inside a function, where some imports cannot stand."""
    return compiles(source) and not _FOR_MODULES_ONLY.search(source) and not any(_inline(source))


def _doctest_case(example: doctest.Example, setup: list[str]) -> Case | None:
    source, want = example.source, (example.exc_msg or "").partition(":")[0] or example.want
    if source.startswith("print(") and not example.exc_msg:
        match _expression(source):
            case ast.Call(args=[printed], keywords=[]) if want:
                return case_of(f"str({ast.unparse(printed)})", repr(want.strip()), setup)
        return None
    return case_of(source, want, setup) or case_of(source, want.partition("\n")[0], setup)


def _inline(line: str) -> Iterator[Case]:
    """Such as `f(2) == 4`, `f(2) -> 4` or "f(2) returns 4"."""
    start = 0
    for arrow in _ARROW.finditer(line):
        rest = line[arrow.end() :].rstrip()
        is_doubtful = _COMPLAINT.search(_QUOTED.sub("", line)) or _WISH.search(
            _QUOTED.sub("", rest)
        )
        if is_doubtful and not _WISH.match(arrow[1]):
            continue
        values = [rest[: end.start()] for end in _END_OF_VALUE.finditer(rest)]
        values = [value for value in values if not _THOUSANDS.match(value)]
        calls = [
            line[opening.start() : arrow.start() + 1]
            for opening in _CALL_START.finditer(line, start, arrow.start() + 1)
            if not line[: opening.start()].endswith("def ")
        ]
        call = next(filter(_is_call, calls), "")
        if case := next(filter(None, (case_of(call, value) for value in values)), None):
            yield case
            start = arrow.end()


def _is_call(text: str) -> bool:
    return isinstance(_expression(text), ast.Call)


def _expression(text: str) -> ast.expr | None:
    match parse_snippet(text.strip()):
        case ast.Module(body=[ast.Expr(value=value)]):
            return value
    return None


def is_exception(name: str) -> bool:
    kind = getattr(builtins, name, None)
    return isinstance(kind, type) and issubclass(kind, Exception)

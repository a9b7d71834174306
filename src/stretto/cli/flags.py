"""The single arguments and flags that several commands have, so that each is defined once."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter, Token
from cyclopts.validators import Number

from stretto.documents.text import require_encoding
from stretto.report.translation import Language
from stretto.runtime.ids import require_run_id

PlainFormat = Literal["text", "json"]
ReviewFormat = Literal[PlainFormat, "markdown", "sarif", "github", "gitlab"]
ContractFormat = Literal[PlainFormat, "markdown", "html"]
Format = Literal[ReviewFormat, ContractFormat]

# The upper bound keeps a count within what the store takes.
Count = Annotated[int, Parameter(validator=Number(gte=1, lte=10**9))]
Seconds = Annotated[float, Parameter(validator=Number(gte=0), metavar="SECONDS")]
TimeLimit = Annotated[float, Parameter(validator=Number(gt=0, lt=10**6), metavar="SECONDS")]


def _unless_empty(read: Callable[[str], str]) -> Callable[[object, Sequence[Token]], str | None]:
    """An empty value, as an unset variable leaves it, is the same as no flag."""
    return lambda _, tokens: read(tokens[0].value) if tokens[0].value else None


def _run_id(text: str) -> str:
    require_run_id(text)
    return text


RunArgument = Annotated[str, Parameter(help="The run's id.")]
TargetArgument = Annotated[
    str, Parameter(help="A team file, or a step in a Python file as `file.py:name`.")
]
TeamArgument = Annotated[
    str, Parameter(help="Team files, steps as `file.py:name`, `review` or `contract`.")
]

FORMAT = Parameter(help="How to write the result.")
FormatOption = Annotated[PlainFormat, FORMAT]
StoreOption = Annotated[
    str | None,
    Parameter(
        help="The runs' SQLite file or postgresql:// URL. Default: STRETTO_STORE, else your own.",
        metavar="STORE",
    ),
]
EncodingOption = Annotated[
    str | None,
    Parameter(
        help="The encoding of the text that is read, where it is detected wrongly.",
        metavar="NAME",
        converter=_unless_empty(require_encoding),
    ),
]
IdOption = Annotated[
    str | None,
    Parameter(
        help="The run's id. A run that has it already is resumed.",
        metavar="RUN",
        converter=_unless_empty(_run_id),
    ),
]
ReuseOption = Annotated[
    str | None,
    Parameter(
        help="Take the answer to every unchanged model request from this earlier run.",
        metavar="RUN",
    ),
]
ExitZeroOption = Annotated[
    bool, Parameter(help="Exit 0 whatever a review's verdict. An incomplete one still exits 3.")
]
SarifOption = Annotated[
    Path | None, Parameter(help="Also write a code review's report to this file, as SARIF.")
]
LangOption = Annotated[Language | None, Parameter(help="The report's language. Default: `en`.")]
PlaybookOption = Annotated[
    str | None,
    Parameter(
        help="What to look for in a contract: `commercial` (the default), `nda`, or a YAML file.",
        metavar="NAME",
    ),
]
MaxRunsOption = Annotated[Count, Parameter(help="The most runs to work on at once.")]

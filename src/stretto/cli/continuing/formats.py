"""Which formats a stored run can be written in."""

from pathlib import Path
from typing import get_args

from stretto import UsageError
from stretto.cli.files import require_writable
from stretto.cli.flags import ContractFormat, Format, PlainFormat, ReviewFormat

_OF_TARGET = {"review": ReviewFormat, "contract": ContractFormat}


def require_format(run_id: str, target: str, format: Format, sarif: Path | None) -> None:
    """Those that the run's own command takes."""
    *others, last = formats = get_args(_OF_TARGET.get(target, PlainFormat))
    if unfit := [wish for wish in (format, sarif and "sarif") if wish and wish not in formats]:
        raise UsageError(
            f"Run {run_id} of {target} cannot be written as {unfit[0]}. "
            f"Choose {', '.join(others)} or {last}."
        )
    if sarif:
        require_writable(sarif)

"""The files that a contract review writes: its page and its redline."""

import hashlib
import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

from stretto import Result, UsageError
from stretto.cli.files import require_writable
from stretto.cli.terminal import complain, tell
from stretto.report.translation import Language, gettext
from stretto.teams.contract import Report, formats
from stretto.teams.contract.documents.reading import read_bytes


@dataclass(frozen=True)
class Delivery:
    """It is stored with the run, so that a resume writes the same files. Paths are absolute."""

    html: Path | None = None
    redline: Path | None = None
    inputs: dict[str, Path] = field(default_factory=dict)
    """What must never be written over, each under its name in a message."""
    original: str | None = None
    """The digest of the Word file that the redline marks up."""

    def marking_up(self, original: bytes | None) -> Self:
        return replace(self, original=None if original is None else _digest(original))

    def require_room(self) -> None:
        """Before the review, so that a mistake costs neither a call nor a file."""
        taken = dict(self.inputs)
        for name, path in (("page", self.html), ("redline", self.redline)):
            if path is None:
                continue
            for other, file in taken.items():
                if _is_same_file(path, file):
                    raise UsageError(f"{path} is the {other}. Give the {name} another name.")
            require_writable(path)
            taken[name] = path

    def write_page(self, page: str, language: Language) -> bool:
        assert self.html
        return _write(self.html, page.encode(), language)

    def write_redline(self, report: Report, result: Result[Report], original: bytes | None) -> bool:
        """`original` is the Word file, if it is at hand. A resume has to find it again."""
        assert self.redline
        try:
            if self.original and original is None:
                original = self._find_original()
            content = formats.redline(report, result, original)
            return _write(self.redline, content, report.language)
        except UsageError as error:
            complain(f"The redline was not written: {error}")
            return False

    def _find_original(self) -> bytes:
        path = self.inputs.get("contract")
        advice = (
            "Repeat your contract command with the file that was reviewed, and this run's --id."
        )
        if path is None:
            raise UsageError(f"the contract came from standard input. {advice}")
        if not path.is_file():
            raise UsageError(f"{path} is gone. {advice}")
        if _digest(data := read_bytes(path)) != self.original:
            raise UsageError(f"{path} has changed since it was reviewed. {advice}")
        return data


def delivery_for(
    html: Path | None, redline: Path | None, inputs: Mapping[str, str | Path | None]
) -> Delivery:
    if not (html or redline):
        return Delivery()
    files = {name: Path(path).absolute() for name, path in inputs.items() if path}
    delivery = Delivery(html and html.absolute(), redline and redline.absolute(), files)
    delivery.require_room()
    if redline and redline.suffix.lower() != ".docx":
        raise UsageError(f"The redline is a Word file, so end the name {redline} in .docx.")
    return delivery


def _is_same_file(one: Path, other: Path) -> bool:
    with suppress(OSError):
        return one.samefile(other)
    return os.path.realpath(one) == os.path.realpath(other)


def _write(path: Path, content: bytes, language: Language) -> bool:
    try:
        path.write_bytes(content)
    except OSError as error:
        complain(f"{path} was not written: {error.strerror}.")
        return False
    tell(gettext(language, "Wrote {path}", path=path))
    return True


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()

"""The contract review as a product: its input, budget, report, files and exit code."""

import hashlib
import os
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path, PurePath
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, Field

from stretto import (
    Budget,
    Deliverable,
    Download,
    ExitCode,
    File,
    ModelSource,
    Preview,
    Result,
    Schema,
    Team,
    UsageError,
)
from stretto.documents.text import require_writable
from stretto.report import Document, Listing
from stretto.report.translation import Language, gettext, listed, ngettext
from stretto.teams.contract import (
    Matter,
    Report,
    calls_needed,
    contract,
    document_from_text,
    formats,
    load_playbook,
)
from stretto.teams.contract.documents.model import Document as ContractDocument
from stretto.teams.contract.documents.reading import document_from_bytes, read_bytes
from stretto.teams.contract.playbook import Playbook
from stretto.teams.contract.references import likely_parties, require_party
from stretto.teams.contract.team import unfinished
from stretto.teams.contract.views import finding_ids, is_whole, reading_accounts, scan_caution
from stretto.teams.forms import Encoding, form_field
from stretto.teams.ratings import PASSING

DESCRIPTION = "Review a contract with a team of agents, and propose amendments."
USUAL_PLAYBOOK = "commercial"
_LONGEST_AUTHOR = 100
_PLAYBOOKS = {
    "default": "This server's",
    "commercial": "Commercial",
    "software": "Software",
    "nda": "NDA",
}
_WORD = "application/vnd.openxmlformats-officedocument.wordprocessingml.document"


class Submission(BaseModel, frozen=True, extra="forbid"):
    text: Annotated[str, Field(description="The contract, as plain text or Markdown.")]
    filename: Annotated[
        str,
        Field(
            min_length=1,
            max_length=500,
            description="Its name in the report; `.md` means Markdown. It is not opened.",
        ),
    ] = "contract"
    party: Annotated[
        str | None, Field(max_length=200, description="Your side, as the contract names it.")
    ] = None
    side: Annotated[
        str | None,
        Field(max_length=200, description="Which of the playbook's sides that party is on."),
    ] = None
    template: Annotated[str | None, Field(description="The text of your own template.")] = None
    previous: Annotated[
        str | None, Field(description="The text of the draft that you sent, if this came back.")
    ] = None
    thorough: Annotated[bool, Field(description="Have a small model read every clause.")] = False
    lang: Annotated[Language, Field(description="The report's language.")] = "en"


class Form(BaseModel, frozen=True, extra="forbid", str_strip_whitespace=True):
    contract: Annotated[File, form_field("Contract", "A Word, PDF, Markdown or text file.")]
    party: Annotated[
        str | None,
        form_field(
            "Your side",
            "As the contract names it. Without one, each risk is judged for whoever bears it.",
            max_length=200,
        ),
    ] = None
    template: Annotated[
        File | None, form_field("Your template", "Your own form, to compare the contract with.")
    ] = None
    previous: Annotated[
        File | None,
        form_field("Last round", "The draft that you sent, if this contract is what came back."),
    ] = None
    lang: Annotated[
        Language, form_field("Report language", labels={"en": "English", "zh": "中文"})
    ] = "en"
    playbook: Annotated[
        Literal["default", "commercial", "software", "nda"],
        form_field(
            "Playbook", "The positions that the contract is checked by.", "more", _PLAYBOOKS
        ),
    ] = "default"
    side: Annotated[
        str | None,
        form_field(
            "Your role",
            "Which of the playbook's sides you are on. By default, as the contract shows.",
            "more",
            max_length=200,
        ),
    ] = None
    author: Annotated[
        str | None,
        form_field(
            "Author",
            "The name on your tracked changes. By default, your side's.",
            "more",
            max_length=_LONGEST_AUTHOR,
        ),
    ] = None
    thorough: Annotated[
        bool, form_field("Thorough", "Have a small model read every clause. It is slower.", "more")
    ] = False
    encoding: Encoding = None


@dataclass(frozen=True)
class Delivery:
    """It is stored with the run, so that a resume writes the same files. Paths are absolute."""

    html: Path | None = None
    redline: Path | None = None
    inputs: dict[str, Path] = field(default_factory=dict)
    """What must never be written over, each under its name in a message."""
    original: str | None = None
    """The digest of the Word file that the redline marks up."""
    author: str | None = None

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

    def find_original(self) -> bytes:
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


@dataclass(frozen=True, kw_only=True)
class ContractTeam(Team):
    playbook: Playbook | None = None
    """For the contracts that come as requests or files. By default, the commercial one."""
    original: bytes | None = None
    """The Word file that a redline marks up, if it is at hand. A resume has to find it again."""
    rejected: frozenset[str] = frozenset()
    """The ids of the findings whose amendments a redline leaves out."""

    options = ("playbook",)
    file_types = ("*",)
    takes_feedback = reports_on_run = True

    def configure(self, options: Mapping[str, Any]) -> Team:
        return replace(self, playbook=load_playbook(options.get("playbook", USUAL_PLAYBOOK)))

    @property
    def request_type(self) -> Any:
        return Submission

    def read_request(self, request: Submission) -> Matter:
        document = document_from_text(request.text, request.filename)
        if request.party is not None:
            require_party(document, request.party)
        template = document_from_text(request.template, "template") if request.template else None
        playbook = self._playbook()
        side = side_of(playbook, request.side, request.party)
        previous = None
        if request.previous is not None:
            previous = document_from_text(
                request.previous, f"previous{Path(request.filename).suffix}"
            )
        return Matter(
            document,
            playbook,
            request.party,
            template,
            request.thorough,
            request.lang,
            side,
            previous,
        )

    def read_files(self, files: Mapping[str, bytes]) -> Matter:
        if len(files) != 1:
            raise UsageError(f"Give one contract, not {len(files)} files.")
        ((name, data),) = files.items()
        document = document_from_bytes(data, name, None)
        return Matter(document, self._playbook(), original=original_of(document, data))

    @property
    def form_type(self) -> Any:
        return Form

    def read_form(self, form: Form) -> Matter:
        document, party = _read(form.contract, form.encoding), form.party or None
        if party:
            require_party(document, party)
        elif form.side:
            raise UsageError("A role needs a side. Say what the contract calls you.")
        playbook = self._playbook() if form.playbook == "default" else load_playbook(form.playbook)
        return Matter(
            document,
            playbook,
            party,
            template=_read(form.template, form.encoding) if form.template else None,
            thorough=form.thorough,
            language=form.lang,
            side=side_of(playbook, form.side or None, party),
            previous=_read(form.previous, form.encoding) if form.previous else None,
            author=form.author or None,
            original=original_of(document, form.contract.data),
        )

    def preview(self, field: str, files: Sequence[File]) -> Preview:
        document = _read(files[0], None)
        cautions = [account.text for account in reading_accounts(document, "en") if account.is_gap]
        choices = {"party": likely_parties(document), "side": list(self._playbook().sides)}
        return Preview(
            f"Read {listed('en', formats.sizes(document, 'en'))}",
            cautions + [scan_caution("en")] * document.recognised,
            choices if field == "contract" else {},
        )

    def _playbook(self) -> Playbook:
        return self.playbook or load_playbook(USUAL_PLAYBOOK)

    def budget_for(self, value: Matter, model: ModelSource) -> Budget:
        return Budget(calls=calls_needed(value, model.profile))

    def needs_model(self, value: Matter) -> bool:
        return True

    def present(self, value: Matter, result: Result[Any]) -> tuple[Report, Result[Any]]:
        if result.has_output:
            return result.output, result
        return unfinished(value, result.problems[-1].reason), result

    def report(self, output: Report, result: Result[Any]) -> Document:
        return formats.document(output, result)

    def listings(self, value: Matter, output: Report) -> list[Listing]:
        return [formats.listing(output)]

    def deliverables(
        self, value: Matter, output: Report, answers: Mapping[str, str]
    ) -> Mapping[str, Deliverable]:
        def redline(title: str, suffix: str, *, unanswered: bool) -> Deliverable:
            includes = formats.amended(output, answers, unanswered=unanswered)
            left_out = {id for id, goes_in in includes.items() if not goes_in}

            def render() -> bytes:
                if left_out == includes.keys():
                    raise UsageError("No amendment is accepted yet. Accept those that you want.")
                original = value.original.data if value.original else None
                return formats.redline(output, original, value.author, left_out)

            name = f"{PurePath(output.document.name).stem:.150}-{suffix}.docx"
            return Deliverable(title, name, _WORD, render, includes=includes, cautions=cautions)

        if not any(finding.amendments for finding in output.findings):
            return {}
        cautions = list(self._before_sending(output))
        if output.document.format == "docx" and value.original is None:
            lost = "The Word file was not stored, so the redline has its text without its layout."
            cautions.append(lost)
        return {
            "redline": redline("Redline: accepted only", "redline", unanswered=False),
            "redline-all": redline("Redline: all but rejected", "redline-all", unanswered=True),
        }

    @property
    def downloads(self) -> Mapping[str, Download]:
        return {
            "json": Download("application/json", formats.json_report),
            "html": Download("text/html", formats.html_page),
        }

    def exit_code(self, output: Report, result: Result[Any], delivery: Any) -> ExitCode:
        return ExitCode.YES if output.verdict in PASSING else ExitCode.NO

    def is_worth_resuming(self, result: Result[Any]) -> bool:
        """A scanned page degrades a run too, and no resume can read it."""
        return any(problem.kind not in ("degraded", "warning") for problem in result.problems)

    def sends(self, delivery: Mapping[str, Any]) -> bool:
        return bool(delivery.get("html") or delivery.get("redline"))

    def check_delivery(self, delivery: Mapping[str, Any]) -> None:
        Schema[Delivery](Delivery).check(delivery).require_room()

    def after_feedback(self, rejected: Collection[str]) -> Team:
        return replace(self, rejected=frozenset(rejected))

    def deliver(
        self,
        value: Matter,
        output: Report,
        result: Result[Any],
        delivery: Mapping[str, Any],
        notify: Callable[[str], None],
    ) -> bool:
        files = Schema[Delivery](Delivery).check(delivery)

        def redline() -> bytes:
            original = self.original or (files.find_original() if files.original else None)
            marked = formats.redline(output, original, files.author, self.rejected)
            for caution in self._before_sending(output):
                notify(caution)
            return marked

        def write(name: str, path: Path, content: Callable[[], bytes]) -> bool:
            try:
                path.write_bytes(content())
            except UsageError as error:
                notify(f"The {name} was not written: {error}")
            except OSError as error:
                notify(f"{path} was not written: {error.strerror}.")
            else:
                notify(gettext(output.language, "Wrote {path}", path=path))
                return True
            return False

        wanted = [
            ("page", files.html, lambda: formats.html_page(output, result).encode()),
            ("redline", files.redline, redline),
        ]
        written = [write(name, path, content) for name, path, content in wanted if path]
        return all(written)

    def _before_sending(self, report: Report) -> Iterator[str]:
        """What the user should know of a redline, and the other side should not."""
        language, document = report.language, report.document
        findings = zip(finding_ids(report), report.findings, strict=True)
        if left := sum(id in self.rejected for id, finding in findings if finding.amendments):
            yield ngettext(
                language,
                "The redline leaves out {n} amendment that you rejected.",
                "The redline leaves out {n} amendments that you rejected.",
                left,
            )
        if not is_whole(report):
            yield gettext(language, "The review is incomplete, so the redline may be too.")
        if document.recognised:
            yield scan_caution(language)
        if report.round and report.round.untracked:
            yield gettext(
                language,
                "The redline starts from their text, so an untracked change stays in it unless an "
                "amendment undoes it.",
            )
        if report.party is None:
            yield gettext(
                language,
                "You named no side, so the redline may favour theirs. Read it first.",
            )
        if document.format == "docx" and {"comment", "hidden"} & {c.kind for c in document.caveats}:
            yield gettext(
                language,
                "The file had comments or hidden text, and the redline keeps them. "
                "Remove any that are your own before you send it.",
            )


def original_of(document: ContractDocument, data: bytes) -> File | None:
    """What a `Matter` keeps of the file that its document was read from."""
    with suppress(UsageError):  # It is larger than a `File` holds.
        return File(data, _WORD, document.name) if document.format == "docx" else None
    return None


# An upload is read for its preview and again for its run, and a scan takes seconds a page.
@lru_cache(maxsize=3)
def _read(file: File, encoding: str | None) -> ContractDocument:
    return document_from_bytes(file.data, file.name or "contract", encoding)


def side_of(playbook: Playbook, side: str | None, party: str | None) -> str | None:
    if side is not None and party is None:
        raise UsageError("A side needs a party. Say what the contract calls you, with --party.")
    return None if side is None else playbook.side_named(side)


def delivery_for(
    html: Path | None,
    redline: Path | None,
    author: str | None,
    inputs: Mapping[str, str | Path | None],
) -> Delivery:
    if author is not None and not redline:
        raise UsageError("--author names the author of a redline. Add --redline FILE.")
    if author is not None and not 0 < len(author.strip()) <= _LONGEST_AUTHOR:
        raise UsageError(f"Give --author a name of 1 to {_LONGEST_AUTHOR} characters.")
    if not (html or redline):
        return Delivery()
    files = {name: Path(path).absolute() for name, path in inputs.items() if path}
    delivery = Delivery(
        html and html.absolute(),
        redline and redline.absolute(),
        files,
        author=author and author.strip(),
    )
    delivery.require_room()
    if redline and redline.suffix.lower() != ".docx":
        raise UsageError(f"The redline is a Word file, so end the name {redline} in .docx.")
    return delivery


def _is_same_file(one: Path, other: Path) -> bool:
    with suppress(OSError):
        return one.samefile(other)
    return os.path.realpath(one) == os.path.realpath(other)


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


team = ContractTeam("contract", contract, DESCRIPTION, target="contract")

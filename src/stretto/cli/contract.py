"""`stretto contract`."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from stretto import ExitCode, UsageError
from stretto.cli.options import (
    FORMAT,
    BudgetOptions,
    ContractFormat,
    EncodingOption,
    ExitZeroOption,
    IdOption,
    LangOption,
    ModelOptions,
    PlaybookOption,
    ReuseOption,
    StoreOption,
    SubmitOptions,
    limits_of,
)
from stretto.cli.running import Invocation
from stretto.cli.terminal import standard_input
from stretto.core import plain
from stretto.runtime import new_run_id
from stretto.store.location import is_server, locate
from stretto.teams.contract import Matter, formats, load_playbook
from stretto.teams.contract.documents.model import MAX_MEGABYTES
from stretto.teams.contract.documents.reading import document_from_bytes, read_bytes, read_document
from stretto.teams.contract.product import USUAL_PLAYBOOK, delivery_for, original_of, side_of, team
from stretto.teams.contract.references import require_party


def contract(
    file: Annotated[str, Parameter(allow_leading_hyphen=True)],
    /,
    *,
    party: str | None = None,
    side: str | None = None,
    playbook: PlaybookOption = None,
    against: Path | None = None,
    previous: Path | None = None,
    thorough: bool = False,
    outline: bool = False,
    format: Annotated[ContractFormat, FORMAT] = "text",
    html: Path | None = None,
    redline: Path | None = None,
    author: str | None = None,
    lang: LangOption = None,
    encoding: EncodingOption = None,
    exit_zero: ExitZeroOption = False,
    id: IdOption = None,
    reuse: ReuseOption = None,
    store: StoreOption = None,
    fleet: SubmitOptions | None = None,
    model: ModelOptions | None = None,
    budget: BudgetOptions | None = None,
) -> ExitCode:
    """Review a contract with a team of agents, and propose amendments.

    Exits 0 on APPROVE or CHECKS_PASSED, 1 on any other verdict, 2 on bad usage, and 3 if the
    review is incomplete.

    Parameters
    ----------
    file
        A Word, PDF, Markdown or text file; `-` is standard input.
    party
        Your side, as the contract names it. Default: whichever side bears each risk.
    side
        Which of the playbook's sides that party is on, such as `customer` or `supplier`.
        Default: as the contract shows.
    against
        Your own template, to compare the contract with.
    previous
        The draft that you sent, if FILE is what came back. The report says what became of your
        requests, and names each new change, the untracked first.
    thorough
        Have a small model read every clause, so that no search sets any aside.
    outline
        Print the clauses as they were read, and call no model.
    html
        Also write the report to this file, as a page with the findings beside the text.
    redline
        Also write the contract to this `.docx` file, with the amendments as tracked changes.
        It is for the other side, and holds none of the findings.
    author
        The name on the redline's changes and comments, and on yours in the previous draft.
        Default: your party's.
    """
    fleet, lang, playbook = fleet or SubmitOptions(), lang or "en", playbook or USUAL_PLAYBOOK
    if outline:
        if fleet != SubmitOptions():
            raise UsageError("--outline starts no run, so a fleet's options would do nothing.")
        if previous:
            raise UsageError("--outline compares nothing. Leave out it or --previous.")
        if html or redline or format == "html":
            raise UsageError(
                "--outline makes no page and no redline. It prints text, JSON or Markdown."
            )
        document = document_from_bytes(*_read(file), encoding)
        print(formats.outline(document, format, lang))
        return ExitCode.INCOMPLETE if document.unread else ExitCode.YES

    source = None if file == "-" else file
    store_file = None if is_server(place := locate(store)) else place
    inputs = {
        "contract": source,
        "template": against,
        "previous draft": previous,
        "playbook": playbook,
        "store": store_file,
    }
    delivery = delivery_for(html, redline, None if previous and not redline else author, inputs)
    workers = fleet.fleet_for(model, format, html=html, redline=redline)
    chosen = None if workers else (model or ModelOptions()).build()
    rules = load_playbook(playbook)
    data, name = _read(file)
    document = document_from_bytes(data, name, encoding)
    if party is not None:
        require_party(document, party)
    template = read_document(against, encoding) if against else None
    original = data if redline and document.format == "docx" else None
    invocation = Invocation(
        run_id=id or new_run_id(),
        store=store,
        format=format,
        exit_zero=exit_zero,
        delivery=plain(delivery.marking_up(original)),
        model=chosen,
        limits=limits_of(budget),
        fleet=workers,
        detach=fleet.detach,
    )
    matter = Matter(document, rules, party, template, thorough, lang, side_of(rules, side, party))
    matter = replace(matter, original=original_of(document, data))
    if previous:
        matter = replace(matter, previous=read_document(previous, encoding), author=author)
    return invocation.start(replace(team, original=original), matter, reuse=reuse)


def _read(file: str) -> tuple[bytes, str]:
    """The contract's content and its name."""
    # To take `-` as the file, the parser has to take a mistyped option too.
    if re.fullmatch(r"--?[a-z][\w-]*(=.*)?", file):
        raise UsageError(f"Unknown option: {file}. See: stretto contract --help")
    if file != "-":
        return read_bytes(file), file
    return standard_input().read(MAX_MEGABYTES * 10**6 + 1), "Standard input"

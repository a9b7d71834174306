"""The built-in contract review, of text that comes with the request."""

from collections.abc import Callable
from functools import partial
from typing import Annotated

from pydantic import BaseModel, Field

from stretto.core import Budget, Schema
from stretto.models.protocol import ModelSource
from stretto.report.translation import Language
from stretto.server.note import Note
from stretto.server.offer import Offer
from stretto.teams import contract as team
from stretto.teams.contract.playbook import Playbook
from stretto.teams.contract.references import require_party

DESCRIPTION = "Review a contract with a team of agents, and propose amendments."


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
    template: Annotated[str | None, Field(description="The text of your own template.")] = None
    thorough: Annotated[bool, Field(description="Have the model read every clause.")] = False
    lang: Annotated[Language, Field(description="The report's language.")] = "en"


def contract_offer(
    playbook: Playbook, note: Note, model: ModelSource, budget: Callable[[int], Budget]
) -> Offer:
    """`budget` is given the number of calls that a contract needs."""
    return Offer(
        name=note.target,
        note=note,
        description=DESCRIPTION,
        flow=team.contract,
        takes=Schema(Submission),
        prepare=partial(_matter, playbook),
        model=model,
        budget=lambda matter: budget(team.calls_needed(matter, model.profile)),
    )


def _matter(playbook: Playbook, given: Submission) -> team.Matter:
    document = team.document_from_text(given.text, given.filename)
    if given.party is not None:
        require_party(document, given.party)
    template = team.document_from_text(given.template, "template") if given.template else None
    return team.Matter(document, playbook, given.party, template, given.thorough, given.lang)

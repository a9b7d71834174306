"""Approval of edits to existing tests: first the reviewer's, and then a person's."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import PurePosixPath

from stretto import ask
from stretto.teams.build.order import Order
from stretto.teams.build.report import TestEdit
from stretto.teams.build.reviewer import Review, Submission
from stretto.teams.review import Finding


@dataclass
class SignOff:
    """An approval is of one exact diff, and nobody is asked about that diff again."""

    order: Order
    approved: list[TestEdit] = field(default_factory=list)
    _declined: set[str] = field(default_factory=set)

    def pending(self, edits: Sequence[TestEdit]) -> list[TestEdit]:
        known = {edit.diff for edit in self.approved}
        return [edit for edit in edits if edit.diff not in known]

    def reconsider(self) -> None:
        """After a person's advice, they may approve what they declined."""
        self._declined.clear()

    async def refusals(self, submitted: Submission, review: Review) -> list[Finding]:
        """A blocking finding for each edit that is refused."""
        agreed, refused = [], []
        for edit in submitted.test_edits:
            ruling = review.rulings.get(edit.file)
            if edit.diff in self._declined:
                refused.append(_refusal(edit, "A person declined this edit."))
            elif ruling and not ruling.agree:
                refused.append(_refusal(edit, f"The reviewer refused this edit: {ruling.reason}"))
            elif ruling:
                agreed.append(replace(edit, reason=ruling.reason, approved_by=("reviewer",)))
            elif not self.order.yes:
                agreed.append(edit)
            elif PurePosixPath(edit.file).name in self.order.requirement:
                named = replace(edit, reason="The requirement names it.", approved_by=("person",))
                agreed.append(named)
            else:
                refused.append(_refusal(edit, "A small model cannot approve this edit."))
        if refused or any(f.counts and f.is_serious for f in review.findings):
            return refused  # The change is yet to be repaired, so a person would be asked in vain.
        if self.order.yes or not agreed:
            self.approved += agreed
        elif await ask(_question(agreed), bool):
            self.approved += (replace(e, approved_by=(*e.approved_by, "person")) for e in agreed)
        else:
            self._declined.update(edit.diff for edit in agreed)
            return [_refusal(edit, "A person declined this edit.") for edit in agreed]
        return []


def _question(edits: Sequence[TestEdit]) -> str:
    parts = (
        edit.diff + (edit.reason and f"The reviewer agrees: {edit.reason}\n") for edit in edits
    )
    return "\n".join([*parts, "May the change make these edits to tests, or to their settings?"])


def _refusal(edit: TestEdit, why: str) -> Finding:
    return Finding(
        file=edit.file,
        line=1,
        severity="high",
        category="omission",
        cwe=None,
        message=why,
        quote="",
        suggestion="Keep what these tests check, or say that you are blocked.",
        evidence="verified",
    )

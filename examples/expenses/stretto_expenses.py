"""A team in a package of its own: it checks expense claims against a policy."""

import csv
import io
from collections.abc import Mapping
from decimal import Decimal
from typing import Any

from pydantic import BaseModel, TypeAdapter, ValidationError

from stretto import Agent, Budget, Download, ExitCode, Result, Team, UsageError, each, step
from stretto.report import Document, Finding, Section, Verdict, finding_id

POLICY = "Travel and equipment for work are allowed. Meals are allowed up to 60 a person."


class Claim(BaseModel):
    person: str
    amount: Decimal
    purpose: str


class Claims(BaseModel):
    claims: list[Claim]


class Opinion(BaseModel):
    reason: str
    allowed: bool


class Audit(BaseModel):
    checked: int
    refused: list[tuple[Claim, str]]


auditor = Agent("auditor", f"Judge the claim by this policy: {POLICY}", input=Claim, output=Opinion)


@step
async def expenses(given: Claims) -> Audit:
    """Check expense claims against the policy."""
    opinions = zip(given.claims, await each(auditor)(given.claims), strict=True)
    refused = [(claim, opinion.reason) for claim, opinion in opinions if not opinion.allowed]
    return Audit(checked=len(given.claims), refused=refused)


class ExpensesTeam(Team):
    file_types = ("*.csv",)
    takes_feedback = True

    def read_files(self, files: Mapping[str, bytes]) -> Claims:
        claims = []
        for name, data in files.items():
            try:
                rows = csv.DictReader(io.StringIO(data.decode("utf-8-sig")))
                claims += TypeAdapter(list[Claim]).validate_python(list(rows))
            except (UnicodeDecodeError, ValidationError):
                columns = ", ".join(Claim.model_fields)
                raise UsageError(f"{name} must be CSV in UTF-8, with columns {columns}.") from None
        return Claims(claims=claims)

    def budget_for(self, value: Claims, model: Any) -> Budget:
        return Budget(calls=3 * len(value.claims))

    def report(self, output: Audit, result: Result[Any]) -> Document:
        findings = [
            Finding(
                id=finding_id(str(number), claim.model_dump_json()),
                severity="medium",
                place=f"{claim.person}, {claim.amount}",
                message=reason,
            )
            for number, (claim, reason) in enumerate(output.refused)
        ]
        summary = f"{len(findings)} of {output.checked} refused"
        verdict = Verdict(summary, "bad" if findings else "good")
        return Document("Expenses", [Section("Refused", findings)], verdict=verdict)

    @property
    def downloads(self) -> Mapping[str, Download]:
        def purposes(output: Audit, _: Result[Any]) -> str:
            return "\n".join(claim.purpose for claim, _ in output.refused)

        return {"purposes": Download("text/plain", purposes)}

    def exit_code(self, output: Audit, result: Result[Any], delivery: Any) -> ExitCode:
        return ExitCode.NO if output.refused else ExitCode.YES


team = ExpensesTeam("expenses", expenses, expenses.description)

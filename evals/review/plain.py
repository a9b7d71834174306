"""The baseline: one call on the whole diff, with no tools."""

from typing import Literal

from pydantic import BaseModel

from stretto import Agent


class Remark(BaseModel):
    file: str
    line: int
    severity: Literal["critical", "high", "medium", "low"]
    message: str


class Review(BaseModel):
    findings: list[Remark]
    verdict: Literal["APPROVE", "REQUEST_CHANGES"]


reviewer = Agent(
    "reviewer",
    "You are a senior maintainer who reviews a pull request. Report every real problem in it: "
    "bugs, security flaws, regressions, and what it leaves undone. Say what goes wrong, and when.",
    input=str,
    output=Review,
)

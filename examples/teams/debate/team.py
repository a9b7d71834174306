"""A proposal meets two critics for up to three rounds, and a judge decides."""

from pydantic import BaseModel

import stretto
from stretto import Agent, debate


class Verdict(BaseModel):
    proposal: str
    why: str
    adopt: bool


proposer = Agent("proposer", "Propose a remedy in at most two sentences.", max_tokens=150)
engineer = Agent(
    "engineer", "You look for technical risks. Use one short sentence.", max_tokens=120
)
accountant = Agent(
    "accountant", "You look for hidden costs. Use one short sentence.", max_tokens=120
)
judge = Agent(
    "judge",
    "State the final proposal and your reason, in one short sentence each.",
    output=Verdict,
    max_tokens=200,
)

flow = debate(proposer, [engineer, accountant], judge=judge, max_rounds=3)

if __name__ == "__main__":
    result = stretto.run(flow, "Our releases slip by two weeks.")
    print(result.status, *result.problems, sep="\n")
    print(result.output)

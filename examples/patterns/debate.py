"""A proposal meets a critic for up to two rounds, and a judge decides."""

from pydantic import BaseModel

import stretto
from stretto import Agent, debate


class Verdict(BaseModel):
    why: str
    adopt: bool


engineer = Agent("engineer", "Propose a fix in at most two sentences.", max_tokens=150)
sceptic = Agent("sceptic", "You look for risks. Use one short sentence.", max_tokens=150)
judge = Agent("judge", "Give your reason in one short sentence.", output=Verdict, max_tokens=150)

flow = debate(engineer, [sceptic], judge=judge, max_rounds=2)

if __name__ == "__main__":
    result = stretto.run(flow, "Our test suite takes 40 minutes.")
    print(result.status, *result.problems, sep="\n")
    print(result.output)

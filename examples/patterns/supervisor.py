"""A lead hands out questions to two specialists and sums up their reports."""

import stretto
from stretto import Agent, supervisor

lead = Agent(
    "lead",
    "You organise events. Keep each task to one line, and the final answer to two sentences.",
    temperature=0,
    max_tokens=250,
)
cook = Agent("cook", "Answer in one sentence.", description="Chooses food.", max_tokens=120)
host = Agent("host", "Answer in one sentence.", description="Chooses games.", max_tokens=120)

flow = supervisor(lead, [cook, host], max_turns=3, limit=2)

if __name__ == "__main__":
    result = stretto.run(flow, "Choose one dish and one game for a team picnic.")
    print(result.status, *result.problems, sep="\n")
    print(result.output)

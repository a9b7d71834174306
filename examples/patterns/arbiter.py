"""Merges two opinions, and lists the points on which they differ."""

import stretto
from stretto import Agent, arbiter

developer = Agent("developer", "Answer in two sentences, as one who wants to ship.", max_tokens=200)
operator = Agent("operator", "Answer in two sentences, as one who is on call.", max_tokens=200)

flow = arbiter(developer, operator)

if __name__ == "__main__":
    result = stretto.run(flow, "Should we deploy on Friday afternoon?")
    print(result.status, *result.problems, sep="\n")
    print(result.output.answer)

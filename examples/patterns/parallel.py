"""Hears three views of an idea at once, and goes on if any two arrive."""

import stretto
from stretto import Agent, parallel

views = [
    Agent(name, f"Judge the idea's {name} in two sentences.", max_tokens=200).timeout(120)
    for name in ("cost", "risk", "benefit")
]
decide = Agent("decide", "Recommend for or against, in two sentences.", max_tokens=200)

flow = parallel(*views, at_least=2) >> decide

if __name__ == "__main__":
    result = stretto.run(flow, "Move our nightly reports from cron to a queue")
    print(result.status, *result.problems, sep="\n")
    print(result.output)

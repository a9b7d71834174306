"""A hedged request: a second try starts if the first is late or too long."""

import stretto
from stretto import Agent, race

headline = Agent("headline", "Write one headline of at most eight words.", max_tokens=60)

flow = race(headline, headline.named("hedge"), accept=lambda text: len(text) <= 80, delay=10)

if __name__ == "__main__":
    result = stretto.run(flow, "The library will open on Sundays from next month.")
    print(result.status, *result.problems, sep="\n")
    print(result.output)

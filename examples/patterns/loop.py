"""Shortens a text until it fits, in at most three rounds."""

import stretto
from stretto import Agent, loop

shorten = Agent("shorten", "Say the same in half the words. Give only the new text.", input=str)

flow = loop(shorten, until=lambda text: len(text) <= 60, max_rounds=3)

if __name__ == "__main__":
    result = stretto.run(flow, "We regret to inform you that the office will be closed on Monday.")
    print(result.status, *result.problems, sep="\n")
    print(result.output)

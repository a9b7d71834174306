"""Turns meeting notes into a message, with a guard on each stage."""

import stretto
from stretto import Agent

extract = Agent("extract", "List the action items, each with its owner.", output=list[str])
draft = Agent("draft", "Write a three-line message that reminds the team of these items.")

flow = extract.timeout(120).retry(1) >> draft.check(lambda text: len(text) < 1000).default(
    "Please see the meeting notes for your action items."
)

if __name__ == "__main__":
    result = stretto.run(flow, "Ana will fix the login bug. Wei books the venue by Friday.")
    print(result.status, *result.problems, sep="\n")
    print(result.output)

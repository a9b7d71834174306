"""Answers a question about the Fernlamp from a folder of notes."""

from library import search_notes

import stretto
from stretto import Agent, supervisor

lead = Agent(
    "lead",
    "Give one task to the searcher, then one to the analyst. After two reports you are done.",
    temperature=0,
    max_tokens=200,
)
searcher = Agent(
    "searcher",
    "Search the notes once, then list every line that you found.",
    description="Finds facts in the product notes.",
    output=list[str],
    tools=[search_notes],
    max_turns=3,
    temperature=0,
    max_tokens=200,
)
analyst = Agent(
    "analyst",
    "Say in two sentences what the reported facts mean. Add no facts.",
    description="Explains facts that the searcher has found.",
    max_tokens=150,
)
writer = Agent("writer", "Answer in at most three sentences, with the figures.", max_tokens=200)

flow = supervisor(lead, [searcher, analyst], writer=writer, max_turns=4, limit=1)

if __name__ == "__main__":
    result = stretto.run(flow, "Why is the Fernlamp returned more in winter?")
    print(result.status, *result.problems, sep="\n")
    print(result.output)

"""Triages a bug report. The security note is written only if it is called for."""

import stretto
from stretto import Agent, dag

flow = dag(
    {
        "summary": Agent("summary", "Sum up the bug in one sentence.", max_tokens=120),
        "unsafe": Agent("unsafe", "Could this bug expose private data?", output=bool),
        "security": Agent("security", "Name the first thing to lock down.", max_tokens=200),
        "ticket": Agent("ticket", "Write a ticket of three lines.", max_tokens=250),
    },
    needs={"security": ["input", "unsafe"], "ticket": ["summary", "security?"]},
    when={"security": lambda needs: needs["unsafe"]},
)

if __name__ == "__main__":
    result = stretto.run(flow, "Changing the number in the URL shows another person's order.")
    print(result.status, *result.problems, sep="\n")
    print(result.output["ticket"])

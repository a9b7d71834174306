"""Translates the lines of a text, four at a time."""

import stretto
from stretto import Agent, each, step


@step
def lines(text: str) -> list[str]:
    return [line for line in text.splitlines() if line.strip()]


translate = Agent("translate", "Translate into Chinese. Give only the translation.", max_tokens=200)

flow = lines >> each(translate, limit=4)

if __name__ == "__main__":
    result = stretto.run(flow, "Save changes\nDiscard draft\nSign out")
    print(result.status, *result.problems, sep="\n")
    print(result.output)

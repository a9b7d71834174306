"""A writer and a checker wake each other until a notice is short enough."""

import stretto
from stretto import Agent, Expert, blackboard, step

MAX_WORDS = 25

writer = Agent("writer", "Write a notice of the input. Follow any complaint.", max_tokens=200)


@step
def checker(keys: dict[str, str]) -> str | None:
    words = len(keys["notice"].split())
    return f"Use at most {MAX_WORDS} words, not {words}." if words > MAX_WORDS else None


flow = blackboard(
    Expert(writer, reads=["input", "notice?", "complaint?"], writes="notice"),
    Expert(checker, reads="notice", writes="complaint"),
    max_wakes=8,
)

if __name__ == "__main__":
    result = stretto.run(flow, "The lift is out of order until Thursday.")
    print(result.status, *result.problems, sep="\n")
    print(result.output["notice"])

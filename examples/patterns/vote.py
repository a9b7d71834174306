"""Labels a review by three samples of one agent, and shows any dissent."""

from typing import Literal

import stretto
from stretto import Agent, vote

mood = Agent(
    "mood", "Label the review.", output=Literal["positive", "mixed", "negative"], temperature=1
)

flow = vote(mood, mood, mood, at_least=2)

if __name__ == "__main__":
    result = stretto.run(flow, "Lovely screen, but the battery is gone by noon.")
    print(result.status, *result.problems, sep="\n")
    print("a tie" if result.output.tied else result.output.winner)

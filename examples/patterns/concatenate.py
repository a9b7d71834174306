"""Writes the sections of a release note at once."""

import stretto
from stretto import Agent, concatenate

users = Agent("For users", "Say in one sentence what this change means for users.")
operators = Agent("For operators", "Say in one sentence what operators must do about this change.")

flow = concatenate(users, operators.optional())

if __name__ == "__main__":
    result = stretto.run(flow, "Sessions now expire after 12 hours, set by SESSION_HOURS.")
    print(result.status, *result.problems, sep="\n")
    print(result.output)

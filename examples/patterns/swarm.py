"""Three peers talk until they agree on a name."""

import stretto
from stretto import Agent, swarm

peers = [
    Agent(name, f"You care that {concern}. Keep messages to one sentence.", max_tokens=200)
    for name, concern in {
        "marketer": "a name is easy to remember",
        "lawyer": "a name is not a known brand",
        "translator": "a name works in English and Chinese",
    }.items()
]

flow = swarm(peers, start="marketer", max_moves=12)

if __name__ == "__main__":
    result = stretto.run(flow, "Name our new note-taking app.")
    print(result.status, *result.problems, sep="\n")
    print(result.output.answer)

"""A model plans the work of a small team, and the plan runs as a graph."""

import stretto
from stretto import Agent, plan

analyst = Agent(
    "analyst",
    "Give three facts, in at most ten words each.",
    description="Lists the key facts on one subject.",
    max_tokens=150,
)
writer = Agent(
    "writer",
    "Write at most two sentences.",
    description="Writes the final text from the results of other tasks.",
    max_tokens=150,
)
planner = Agent("planner", "Plan two or three short tasks.", temperature=0, max_tokens=400)

flow = plan([analyst, writer], planner=planner, max_tasks=3)

if __name__ == "__main__":
    result = stretto.run(flow, "Advise a small shop on SQLite or PostgreSQL.")
    print(result.status, *result.problems, sep="\n")
    for task in result.output.tasks:
        print(task, result.output.results[task.id], sep="\n")

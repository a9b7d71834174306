"""A help desk that asks a model where a message goes only when no rule can tell."""

import stretto
from stretto import Agent, Case, route


def desk(name: str, subject: str) -> Agent:
    instructions = f"You answer questions on {subject}. Reply in one short sentence."
    return Agent(name, instructions, description=subject, max_tokens=120)


flow = route(
    {
        "billing": Case(desk("billing", "payments and prices"), keywords=["refund", "invoice"]),
        "technical": Case(
            desk("technical", "crashes and errors"),
            pattern=r"\b(HTTP|error) 5\d\d\b",
            when=lambda text: "Traceback" in str(text),
            priority=1,
        ),
    },
    default=desk("general", "anything else"),
)

if __name__ == "__main__":
    result = stretto.run(flow, "My card was charged twice this month.")
    print(result.status, *result.problems, sep="\n")
    print(result.output)

"""A help desk that asks a model where a message goes only when no rule can tell."""

import stretto
from stretto import Agent, Case, route

billing = Agent(
    "billing",
    "You answer for billing. Refunds take five working days. Use two sentences.",
    description="Payments, charges and prices.",
    max_tokens=120,
)
technical = Agent(
    "technical",
    "You answer for technical support. Give one thing to try, in two sentences.",
    description="Crashes, errors and signing in.",
    max_tokens=120,
)
general = Agent(
    "general",
    "You answer for the front desk. Ask what the customer needs, in one sentence.",
    max_tokens=80,
)

flow = route(
    {
        "billing": Case(billing, keywords=["refund", "invoice"]),
        "technical": Case(technical, pattern=r"\b(HTTP|error) 5\d\d\b", priority=1),
    },
    default=general,
).default("We could not answer just now. Please write again.")

if __name__ == "__main__":
    result = stretto.run(flow, "My card was charged twice.")
    print(result.status, *result.problems, sep="\n")
    print(result.output)

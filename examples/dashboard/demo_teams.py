"""Small teams, each of which gives the dashboard something different to show."""

from typing import Literal

from demo_model import model
from pydantic import BaseModel, Field

from stretto import Agent, Arbitration, Case, Post, ask, dag, each, parallel, race, route, step


def agent(name: str, instructions: str, **options) -> Agent:
    return Agent(name, instructions, model=model, **options)


def search_notes(words: str) -> list[str]:
    """Find the company's notes on a subject."""
    return [f"{words}: 5.1 million last year, up from 4.5 million."]


@step
def markets(_: object) -> list[str]:
    return ["Germany", "France", "Spain"]


pricing = agent("pricing", "Give the usual prices in this country.", max_concurrent_tasks=1)

# One slow branch sets the critical path.
research = dag(
    {
        "planner": agent("planner", "Say what a market study must cover."),
        "demand": agent("demand", "Estimate demand from our notes.", tools=[search_notes]),
        "rivals": agent("rivals", "Name the main competitors."),
        "prices": (markets >> each(pricing)).named("prices"),
        "regulation": agent("regulation", "List the rules that apply."),
        "analyst": agent("analyst", "Find the gap in the market."),
        "editor": agent("editor", "Write the recommendation in one sentence."),
    },
    needs={
        **{name: ["planner"] for name in ("demand", "rivals", "prices", "regulation")},
        "analyst": ["demand", "rivals", "prices"],
        "editor": ["analyst", "regulation"],
    },
).named("market-research")

# Twelve tasks queue for an agent that takes one at a time.
translator = agent("translator", "Translate into Chinese.", max_concurrent_tasks=1)
catalogue = each(translator, limit=12).named("catalogue")

# The loser of a race is cancelled.
headline = race(
    agent("thorough", "Weigh several headlines, and give the best."),
    agent("quick", "Give the first headline that fits."),
).named("headline")


class Invoice(BaseModel):
    supplier: str
    total: float


# One invoice fails twice in an outage. A resume completes it.
extractor = agent("extractor", "Read the invoice.", output=Invoice)
invoices = (extractor.retry(1) >> agent("auditor", "Check the invoice.")).named("invoices")


class Urgency(BaseModel):
    urgent: bool
    mood: Literal["calm", "annoyed"]


TERSE = "Answer in one sentence."
CAREFUL = "Answer in one sentence, and say what happens next."


def support(manner: str):
    """A route, beside an agent with a shadow. Each `manner` is another version of the prompts."""
    urgency = agent("urgency", "Judge how urgent the ticket is, and its mood.", output=Urgency)
    candidate = agent("urgency-short", "Urgent? Mood?", output=Urgency)
    reply = route(
        {
            "billing": Case(agent("billing", manner), keywords=["refund", "invoice"]),
            "technical": Case(agent("technical", manner), pattern=r"error 5\d\d"),
            "general": Case(agent("general", manner), keywords=["how do"]),
        },
        default=agent("general", manner),
    )
    return dag({"urgency": urgency.shadow(candidate), "reply": reply}).named("support")


class Rollout(BaseModel):
    channel: Literal["beta", "stable"]
    percent: int = Field(10, ge=1, le=100, description="The share of users who get it first.")
    announce: bool = True


notes = agent("notes", "Write release notes for these changes.")


@step
async def release(changes: list[str]) -> str:
    """Waits for a person."""
    text = await notes(changes)
    rollout = await ask(f"How should this release go out?\n\n{text}", Rollout)
    return f"Released to {rollout.percent}% of {rollout.channel}."


post = Post(["buyer", "seller"])


@step
async def buyer(budget: int) -> str:
    for price in range(budget - 40, budget + 1, 20):
        answer = await post.mailbox("buyer").request("seller", price)
        if answer.payload == "sold":
            return f"Bought for {price}."
    return "Too dear."


@step
async def seller(_: int) -> None:
    mailbox = post.mailbox("seller")
    while (offer := await mailbox.receive()).payload < 110:
        await mailbox.reply(offer, "too low")
    await mailbox.reply(offer, "sold")


# Two peers exchange messages.
purchase = parallel(buyer, seller).named("purchase")


@step
async def propose(proposal: tuple[str, str]) -> str:
    source, name = proposal
    return (await Arbitration().write("name", name, topic="naming", source=source)).value


@step
async def naming(_: str) -> str:
    """Two writes to the board conflict, and no rule settles it."""
    await propose(("developer", "get_orders"))
    return await propose(("reviewer", "load_customer_orders"))

"""A LangGraph graph as a step. The graph sorts a ticket, and a person then confirms its queue.

    stretto run examples/interop/langgraph_graph.py:flow "I was charged twice"

When the run goes on after the answer, the graph does not run again: its output is in the journal.
Its nodes are not, so a graph that is interrupted halfway starts over.
"""

from typing import TypedDict

from langgraph.graph import END, START, StateGraph

from stretto import ask, step


class Ticket(TypedDict, total=False):
    text: str
    words: list[str]
    queue: str


def split(ticket: Ticket) -> Ticket:
    return {"words": ticket["text"].lower().split()}


def choose(ticket: Ticket) -> str:
    return "billing" if {"charged", "invoice", "refund"} & set(ticket["words"]) else "support"


builder = StateGraph(Ticket)
builder.add_node("split", split)
builder.add_node("billing", lambda ticket: {"queue": "billing"})
builder.add_node("support", lambda ticket: {"queue": "support"})
builder.add_edge(START, "split")
builder.add_conditional_edges("split", choose, ["billing", "support"])
builder.add_edge("billing", END)
builder.add_edge("support", END)
graph = builder.compile()


@step
async def sort(text: str) -> str:
    # The run's budget of calls does not reach inside the graph, so it needs a bound of its own.
    ticket = await graph.ainvoke({"text": text}, {"recursion_limit": 10})
    return str(ticket["queue"])


@step
async def flow(text: str) -> str:
    """Put a support ticket in a queue, once a person agrees."""
    queue = await sort.timeout(60)(text)
    return queue if await ask(f"Send it to {queue}?", bool) else "unsorted"

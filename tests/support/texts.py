"""What a reader of a run's events is left with."""

from collections import defaultdict


def texts_of(events):
    """By step. Each `discarded` must name exactly what it takes back."""
    by_call = defaultdict(str)
    for event in events:
        if event.kind == "text":
            by_call[event.step, event.key] += event.text
        elif event.kind == "discarded":
            assert by_call.pop((event.step, event.key)) == event.text
    texts = defaultdict(str)
    for (step, _), text in by_call.items():
        texts[step] += text
    return texts


async def read(run, *gates):
    """Every event. Each `text` opens the next gate, so a writer can wait until it has been read."""
    events, closed = [], list(gates)
    async for event in run.events():
        events.append(event)
        if event.kind == "text" and closed:
            closed.pop(0).set()
    return events


def written(events):
    return [(e.kind, e.text) for e in events if e.kind in ("text", "discarded")]

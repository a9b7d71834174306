"""`map_reduce`: text of any length, through a model of a fixed context."""

from collections.abc import Iterator
from itertools import count
from typing import Any, TypeVar

from stretto.agents import room_for, tokens_in
from stretto.core import Failed, Step, StrettoError, UsageError, Wire, Wiring
from stretto.documents.splitting import split_text
from stretto.patterns.arguments import require_count
from stretto.patterns.parallel import together

Out = TypeVar("Out")

MIN_PART_TOKENS = 16
# A model given a very long list skims it, however large its context.
MAX_GROUP = 16


def map_reduce(
    mapper: Step[str, Any],
    reducer: Step[list[Any], Out],
    *,
    part_tokens: int | None = None,
    limit: int = 8,
) -> Step[str, Out]:
    """Split text to fit `mapper`'s model, map the parts, and reduce the results as a tree.

    `reducer` gets a list of neighbouring results in order, which may be its own earlier outputs.
    """
    if part_tokens is not None:
        require_count("part_tokens", part_tokens, MIN_PART_TOKENS)
    return MapReduce(mapper, reducer, part_tokens, require_count("limit", limit))


class MapReduce(Step[str, Out]):
    kind = "map_reduce"

    def __init__(
        self, mapper: Step[str, Any], reducer: Step[Any, Out], part_tokens: int | None, limit: int
    ) -> None:
        super().__init__("map_reduce", [mapper, reducer])
        self._mapper, self._reducer = mapper, reducer
        self._part_tokens, self._limit = part_tokens, limit

    @property
    def takes(self) -> Any:
        return str

    async def perform(self, text: str, /) -> Out:
        if not (isinstance(text, str) and text.strip()):
            raise UsageError("it needs text that is not empty")
        if (room := self._part_tokens or room_for(self._mapper)) < MIN_PART_TOKENS:
            raise UsageError(f"the model's context leaves {self._mapper.name} no room for input")
        parts = filter(str.strip, split_text(text, room, tokens_in))
        jobs = ((self._mapper, part, f"part {n}") for n, part in enumerate(parts, 1))
        results = await together(jobs, self._limit)
        for level in count(1):
            if all(isinstance(result, Failed) for result in results):
                raise StrettoError("every part failed, so there is nothing to reduce")
            groups = _groups(results, room_for(self._reducer))
            merges = ((self._reducer, group, f"{level}.{n}") for n, group in enumerate(groups, 1))
            results = await together(merges, self._limit)
            if len(results) == 1:
                break
        output: Out = results[0]
        return output

    def wire(self, wiring: Wiring, value: Wire, /) -> Wire:
        wiring.require(value, self, str)
        with wiring.box(self):
            mapped = wiring.send(value.as_type(str, self.name).via("each part"), self._mapper)
            reduced = wiring.send(mapped.as_list(), self._reducer)
        if reduced.type != mapped.type:
            wiring.send_again(reduced.as_list(f"{reduced.origin} (on a long text)"), self._reducer)
        return reduced


def _groups(results: list[Any], room: int) -> Iterator[list[Any]]:
    """Neighbours that fit together. Two always go together, so that every level is smaller."""
    group: list[Any] = []
    used = 0
    for result in results:
        size = tokens_in([result])
        if len(group) == MAX_GROUP or (len(group) >= 2 and used + size > room):
            yield group
            group, used = [], 0
        group.append(result)
        used += size
    yield group

"""The changes that can be deployed between a stop and a resume."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from random import Random

from faults.shapes import FUNCTIONS, MODIFIERS, Node, build


@dataclass(frozen=True)
class Edit:
    kinds: tuple[str, ...]
    """Of the nodes that it can be made to. None are named if it can be made to any."""
    make: Callable[[Node, int, Random], Node]
    """It is given an id that is free."""
    keeps_steps: bool = False
    """Whether every finished step must still count as finished."""
    is_seen_in_functions: bool = False
    """A finished function is replayed whole, and only its own code is compared."""

    def fits(self, node: Node) -> bool:
        return not self.kinds or node.kind in self.kinds


def _next_edition(node: Node, *_: object) -> Node:
    return replace(node, edition=node.edition + 1)


def _stage(id: int, chance: Random) -> Node:
    return Node(chance.choice(["code", "agent", "effect"]), id + 1)


EDITS = {
    "a prompt is edited": Edit(("agent", "teller"), _next_edition, True, True),
    "a function is edited": Edit(("code",), _next_edition, True, True),
    "max_tokens is raised": Edit(
        ("agent", "teller"), lambda node, *_: replace(node, max_tokens=2 * node.max_tokens), True
    ),
    "a modifier is added": Edit(
        (), lambda node, id, chance: Node(chance.choice(MODIFIERS), id, (node,)), True
    ),
    "a modifier is removed": Edit(tuple(MODIFIERS), lambda node, *_: node.parts[0], True),
    "a check is tightened": Edit(("check",), _next_edition),
    "an effect's input gains a field": Edit(("order",), _next_edition),
    "a step is renamed": Edit(
        ("effect", "order", "teller", *FUNCTIONS),
        lambda node, *_: replace(node, suffix=f"{node.suffix}-new"),
    ),
    "a stage is put in front": Edit(
        (), lambda node, id, chance: Node("pipeline", id, (_stage(id, chance), node))
    ),
    "a stage is added behind": Edit(
        (), lambda node, id, chance: Node("pipeline", id, (node, _stage(id, chance)))
    ),
    "a stage is removed": Edit(("pipeline",), lambda node, _, chance: chance.choice(node.parts)),
    "two parts are swapped": Edit(
        ("pipeline", "parallel", "gather"), lambda node, *_: replace(node, parts=node.parts[::-1])
    ),
}


@dataclass(frozen=True)
class Change:
    name: str
    shape: Node
    """The flow after it."""
    keeps_steps: bool
    is_visible: bool
    """Whether Stretto can know of it, and so has to apply it or report it."""


def draw_change(shape: Node, free_id: int, chance: Random, names: list[str]) -> Change:
    places = {
        name: [(node, around) for node, around in shape.walk() if EDITS[name].fits(node)]
        for name in names
    }
    name = chance.choice([name for name in names if places[name]])
    edit, (node, around) = EDITS[name], chance.choice(places[name])
    is_hidden = any(each.kind in (*FUNCTIONS, "loop") for each in (*around, node))
    new = edit.make(node, free_id, chance)
    # A pipeline's stages join those around it, unless a modifier holds them together.
    is_a_stage = bool(around) and around[-1].kind in ("pipeline", "retry", "dag")
    regroups = is_a_stage and [build(each).kind for each in (node, new)].count("pipeline") == 1
    is_visible = edit.is_seen_in_functions or not is_hidden
    return Change(name, shape.replacing(node, new), edit.keeps_steps and not regroups, is_visible)

"""The core's context, with the run's board."""

from stretto import core
from stretto.coordination.board import Board
from stretto.core.scope import current_scope


class Context(core.Context):
    """A step's view of its run."""

    @property
    def board(self) -> Board:
        """The run's own board."""
        return Board()


def context() -> Context:
    """The context of the step that is running."""
    return Context(current_scope())

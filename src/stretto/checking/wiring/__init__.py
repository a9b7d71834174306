"""How each kind of step passes values to its parts, said once for the check and the diagram."""

# Imported for the rules that they register.
from stretto.checking.wiring import flows, steps, teams  # noqa: F401
from stretto.checking.wiring.tracer import Tracer, trace

__all__ = ["Tracer", "trace"]

"""Running code that a model wrote, away from the user's files, keys and network."""

from stretto.sandbox.job import Limits, Ran
from stretto.sandbox.sandbox import Sandbox

__all__ = ["Limits", "Ran", "Sandbox"]

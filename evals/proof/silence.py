"""A model that suspects nothing, which leaves what code finds by itself."""

from stretto import Profile
from stretto.testing import ScriptedModel


def silent_model() -> ScriptedModel:
    readers = dict.fromkeys(
        ["security", "correctness", "quality"], lambda _: {"flaw": "none", "line": 0}
    )
    return ScriptedModel(
        readers | {"verifier": lambda _: {"answer": "no"}}, profile=Profile(small=True)
    )

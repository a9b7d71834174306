"""Test agents and flows with no real model."""

from stretto.models.protocol import Request
from stretto.testing.scripted import ScriptedModel, ScriptError, call, cut_off, fail, slow

__all__ = ["Request", "ScriptError", "ScriptedModel", "call", "cut_off", "fail", "slow"]

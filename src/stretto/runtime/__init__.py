"""Joins a flow, a store and models."""

from stretto.runtime.blocking import run
from stretto.runtime.ids import new_run_id
from stretto.runtime.runtime import Runtime

__all__ = ["Runtime", "new_run_id", "run"]

"""Runs cases against a team, and compares the results with a baseline."""

from stretto.evaluation.cases import EvalCase

__all__ = ["EvalCase"]

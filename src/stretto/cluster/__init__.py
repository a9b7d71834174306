"""Runs teams on many machines: Temporal places each run on a worker, over a shared store."""

from stretto.cluster.client import FleetError
from stretto.cluster.fleet import Fleet
from stretto.cluster.worker import Worker

__all__ = ["Fleet", "FleetError", "Worker"]

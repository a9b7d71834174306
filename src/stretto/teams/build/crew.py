"""What the tasks of one run share."""

from dataclasses import dataclass

from stretto import Step
from stretto.teams.build.agents.brief import Role
from stretto.teams.build.integrator import Integrator
from stretto.teams.build.order import Order
from stretto.teams.build.tasks import Plan
from stretto.teams.build.trials.tidy import Tidier
from stretto.teams.review import Change, Report
from stretto.workspace.snapshot import Snapshot


@dataclass(frozen=True, kw_only=True)
class Crew:
    order: Order
    plan: Plan
    base: Snapshot
    coder: Role
    tester: Role
    fixer: Role
    reviewer: Step[Change, Report]
    integrator: Integrator
    tidier: Tidier

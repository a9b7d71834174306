"""What a project may change in its builds: the agents' prompts."""

from stretto.teams.settings import Adjustment, Section


class Agents(Section):
    analyst: Adjustment = Adjustment()
    coder: Adjustment = Adjustment()
    tester: Adjustment = Adjustment()
    fixer: Adjustment = Adjustment()


class Settings(Section):
    agents: Agents = Agents()

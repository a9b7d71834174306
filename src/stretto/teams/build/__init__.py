"""The development team."""

from stretto.extras import require_extra

require_extra("The development team", "build")

from stretto.teams.build.order import Commands, Order
from stretto.teams.build.report import Report
from stretto.teams.build.team import build

__all__ = ["Commands", "Order", "Report", "build"]

"""Team files: YAML that compiles to steps."""

from stretto.runtime.team import Team
from stretto.teamfile.load import load_team

__all__ = ["Team", "load_team"]

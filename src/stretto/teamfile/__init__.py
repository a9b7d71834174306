"""Team files: YAML that compiles to steps."""

from stretto.teamfile.load import load_team
from stretto.teamfile.team import Team

__all__ = ["Team", "load_team"]

"""The pages of one run."""

from stretto.server.web.dashboard.run.pages import router

__all__ = ["router"]

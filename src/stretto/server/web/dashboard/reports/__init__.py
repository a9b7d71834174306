"""The built-in teams' reports, as pages."""

from stretto.server.reports import has_report

__all__ = ["has_report"]

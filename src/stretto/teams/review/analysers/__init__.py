"""Findings that no model makes: those of ruff, of lizard, and of any SARIF log."""

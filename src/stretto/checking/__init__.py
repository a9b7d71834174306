"""Checks a team without spending anything: its wiring, and what it does when agents fail."""

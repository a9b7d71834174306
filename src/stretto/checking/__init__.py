"""Looks a team over without spending anything: its wiring, and how it meets failure."""

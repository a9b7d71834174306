"""Runs cases against a team, and compares the results with a baseline."""

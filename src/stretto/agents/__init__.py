"""Agents: a prompt in, a validated answer out."""

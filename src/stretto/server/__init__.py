"""Offers teams to other programs."""

"""Reads a GitHub pull request, and posts a review on it."""

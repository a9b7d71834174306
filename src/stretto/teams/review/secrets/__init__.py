"""Finds secrets, and keeps them from the models, the store and the reports."""

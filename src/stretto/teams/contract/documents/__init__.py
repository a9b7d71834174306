"""Reads a contract from Word, PDF, Markdown or text as numbered clauses, and writes redlines."""

"""What runs inside the sandbox, and writes a line of JSON for each result.

It runs on the project's Python, which may be as old as 3.9 and has neither Stretto nor Hypothesis.
So it uses only the standard library, and imports its own modules by relative names.
"""

"""Reads source code without running it: what it defines, and what a change relates to."""

"""Running a change: set-up, lint, build and tests, in the sandbox."""

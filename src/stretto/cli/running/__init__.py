"""What every command that starts or resumes a run needs."""

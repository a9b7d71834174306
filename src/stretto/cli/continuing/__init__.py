"""The commands that go on with a stored run."""

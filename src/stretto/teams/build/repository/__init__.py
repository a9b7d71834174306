"""The user's repository, and the private copy in which the team works."""

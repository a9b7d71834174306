"""The team's agents. They read text and give text, and never touch a file."""

"""A git repository as the teams see it. The review and build teams share this."""

"""Team files: YAML that compiles to steps."""

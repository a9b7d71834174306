"""The formats in which a contract's review and its outline are written."""

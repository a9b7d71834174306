"""Teams as the tools of an MCP server. It needs the `mcp` extra."""

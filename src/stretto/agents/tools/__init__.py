"""What an agent may call: functions, steps and the tools of MCP servers."""

"""The MCP server: a robot's skills, and the agent itself, as tools."""

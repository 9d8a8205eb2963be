"""The session, access control and HTTP server that the web console and the MCP server share."""

"""The web console: one page, and the HTTP API behind it."""

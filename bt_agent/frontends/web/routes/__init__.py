"""The routes of the HTTP API. Each module adds its commands and its queries to the routers that `api` limits."""

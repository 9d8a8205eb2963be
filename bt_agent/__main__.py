"""`python -m bt_agent` is the `bt-agent` command."""

from bt_agent.frontends.cli import main

main()

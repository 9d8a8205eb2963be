"""Reload a front end's agent when its files change, and report each result to the operator."""

from collections.abc import Callable
from contextlib import AbstractContextManager

from bt_agent.agent import Agent


def watch_and_report(
    agent: Agent, log_info: Callable[[str], None], log_warning: Callable[[str], None]
) -> AbstractContextManager[None]:
    """Return `agent.watch_files()`. A rejected edit goes to `log_warning`."""
    agent.add_reload_listener(lambda event: (log_warning if event.status == "failed" else log_info)(event.message))
    return agent.watch_files()

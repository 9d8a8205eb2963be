"""Create an `Agent` from a command's options."""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from itertools import chain
from typing import TYPE_CHECKING, Any

import typer

from bt_agent.frontends.cli import options
from bt_agent.frontends.cli.options import CommandFunction
from bt_agent.frontends.shutdown import raise_if_stop_undelivered

if TYPE_CHECKING:
    from bt_agent.agent import Agent

# The annotation and default of each parameter that `open_agent` reads, besides `manifest`.
_SHARED_OPTIONS = {
    "library": (options.LibraryDirectories, None),
    "backend": (options.BackendName, "sim"),
    "namespace": (options.Namespace, ""),
    "url": (options.Url, None),
    "fail": (options.Failures, None),
    "state": (options.StateOverrides, None),
    "scenario": (options.ScenarioPath, None),
    "real_time": (options.RealTime, False),
    "model": (options.ModelName, None),
    "model_option": (options.ModelOptions, None),
    "fallback_model": (options.FallbackModel, None),
    "model_timeout": (options.ModelTimeout, None),
    "observe": (options.ObservePeriod, None),
}
# The parameters that are specific to each back end.
_BACKEND_OPTIONS = {
    "sim": ("fail", "state", "scenario", "real_time"),
    "ros": ("namespace",),
    "rosbridge": ("namespace", "url"),
}


def add_agent_options(exclude: Collection[str] = ()) -> Callable[[CommandFunction], CommandFunction]:
    """Return a decorator that adds the options that `open_agent` reads, except those in `exclude`."""
    included = {name: option for name, option in _SHARED_OPTIONS.items() if name not in exclude}
    return lambda command: options.add_options(command, included)


def get_given_options(context: typer.Context) -> dict[str, Any]:
    """Return the parameters that are set. Raises BadParameter for one that belongs to another back end."""
    params = {name: value for name, value in context.params.items() if value}
    backend = params.get("backend", "sim")
    for name in params.keys() & (set(chain(*_BACKEND_OPTIONS.values())) - set(_BACKEND_OPTIONS[backend])):
        raise typer.BadParameter(f"it does not apply to --backend {backend}", param_hint=f"--{name.replace('_', '-')}")
    return params


@contextmanager
def open_agent(context: typer.Context, *, persist_stop: bool = False) -> Iterator["Agent"]:
    """Open the agent that `context.params` describes. A parameter that the command lacks counts as unset."""
    from bt_agent.agent import Agent
    from bt_agent.manifest.loader import load_manifest

    params = get_given_options(context)
    backend = params.get("backend", "sim")
    manifest = load_manifest(params.get("manifest", ""))
    names = (*_BACKEND_OPTIONS[backend], "library", "model", "fallback_model", "model_timeout", "observe")
    settings: dict[str, Any] = {name: params[name] for name in names if name in params}
    settings["model_options"] = options.parse_model_option(params.get("model_option"))
    if backend == "sim":
        settings["fail"] = options.parse_failures(manifest, params.get("fail"))
        settings["state"] = options.parse_state_overrides(manifest, params.get("state"))
    with Agent(manifest, backend=backend, persist_stop=persist_stop, **settings) as agent:
        yield agent
    raise_if_stop_undelivered(agent)

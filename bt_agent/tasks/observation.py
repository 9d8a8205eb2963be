"""Attach the observer to a task."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import asdict
from typing import Any

from bt_agent.llm.client import LlmClient
from bt_agent.planning.observer import Observation, Observer
from bt_agent.tasks.task import Task


@contextmanager
def observe_task(task: Task[Any], model: LlmClient, period: float) -> Iterator[None]:
    """Run an observer every `period` seconds. Its observations go to the trace of `task` and to its replans."""

    def on_observation(observation: Observation) -> None:
        task.observations.append(str(observation))
        task.emit_record("observation", **asdict(observation))

    with closing(Observer(model, on_observation, period, task.emit_record)) as observer:
        task.listeners.append(observer.add_record)
        yield

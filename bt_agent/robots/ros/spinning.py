"""Spin a node on a dedicated thread."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Event, Thread
from typing import Any

from rclpy.executors import SingleThreadedExecutor

logger = logging.getLogger(__name__)

FINAL_SPIN_COUNT = 20  # Spins on exit, so that pending responses are still sent.


@contextmanager
def spin_in_thread(node: Any) -> Iterator[None]:
    """Spin `node` until exit or until its context shuts down. Destroy `node` on exit.

    An exception in a callback is logged and spinning continues, so that the node still serves the next stop request.
    """
    executor = SingleThreadedExecutor(context=node.context)
    executor.add_node(node)
    exit_requested = Event()

    def spin_once(timeout: float | None = None) -> None:
        try:
            executor.spin_once(timeout)
        except Exception:
            if node.context.ok():
                logger.exception("A callback of the node %s failed.", node.get_name())

    def spin_until_exit() -> None:
        while node.context.ok() and not exit_requested.is_set():
            spin_once()

    thread = Thread(target=spin_until_exit, name=node.get_name(), daemon=True)
    thread.start()
    try:
        yield
    finally:
        executor.create_task(exit_requested.set)
        thread.join()
        for _ in range(FINAL_SPIN_COUNT):
            spin_once(0)
        executor.shutdown()
        node.destroy_node()

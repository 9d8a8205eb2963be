"""Await another thread's work in an rclpy callback."""

from concurrent.futures import Future
from typing import Any

from rclpy import task as ros_task


async def await_future[T](node: Any, future: Future[T]) -> T:
    """Return the result of `future`, without blocking the executor of `node`."""
    executor = node.executor
    done = ros_task.Future(executor=executor)
    future.add_done_callback(done.set_result)
    future.add_done_callback(lambda _: executor.wake())
    await done
    return future.result()

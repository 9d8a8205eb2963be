"""Spinning a node on a dedicated thread."""

import threading

import pytest

from bt_agent.robots.ros.node_handle import NodeHandle, close_context, open_context
from bt_agent.robots.ros.spinning import spin_in_thread


@pytest.fixture
def node():
    context = open_context([])
    yield NodeHandle("spin_test", context).node
    close_context(context)


def test_spin_thread_context_shut_down_exits_without_logging(node, caplog):
    with spin_in_thread(node):
        (thread,) = (thread for thread in threading.enumerate() if thread.name == "spin_test")
        node.context.shutdown()
        thread.join(10)
        assert not thread.is_alive()
    assert not [record for record in caplog.records if record.levelname == "ERROR"]


def test_spin_thread_callback_raises_logs_and_continues(node, caplog):
    called = threading.Event()
    with spin_in_thread(node):
        node.executor.create_task(lambda: 1 / 0)
        node.executor.create_task(called.set)
        assert called.wait(10)
    assert [record.exc_info[0] for record in caplog.records if record.exc_info] == [ZeroDivisionError]

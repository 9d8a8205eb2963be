"""Executor harnesses that are closed after each test."""

from contextlib import ExitStack

import pytest

from test.support.executor_harness import ExecutorHarness


@pytest.fixture
def create_harness():
    with ExitStack() as stack:

        def create_harness(*arguments, **library):
            harness = ExecutorHarness(*arguments, **library)
            stack.callback(harness.executor.close)
            return harness

        yield create_harness


@pytest.fixture
def harness(create_harness):
    return create_harness()

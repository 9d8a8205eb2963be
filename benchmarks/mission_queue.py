"""The cost of adding a mission and of picking the next, by the queue's length: python -m benchmarks.mission_queue

Half of the missions are due, with mixed priorities, and half are scheduled. The rounds alternate between the queues.
"""

import os
import random
import statistics
import tempfile
import time
from contextlib import ExitStack

from benchmarks.measurement import select_size
from bt_agent import Agent

LENGTHS = (100, select_size(10_000, quick=1000))
ROUND_COUNT = select_size(300, quick=30)


def fill_queue(agent, length, rng):
    agent.stop()  # Nothing runs.
    for index in range(length):
        agent.submit(
            f"Deliver parcel {index}", priority=rng.randrange(10), start_at="2999-01-01T00:00Z" if index % 2 else None
        )


def measure_round(agent, rng):
    """Return the CPU seconds to add a mission, and to pick one and record its start as the dispatcher does."""
    dispatcher = agent.queue._dispatcher
    start_time = time.thread_time()
    handle = agent.submit("Deliver one more", priority=rng.randrange(10))
    add_time = time.thread_time()
    with dispatcher.lock:
        dispatcher.promote_expired()
        record = dispatcher.store.find_next()
        dispatcher.store.save_record(record.replace_fields(status="running"))
        pick_time = time.thread_time()
        dispatcher.store.save_record(record)
    handle.cancel()
    return add_time - start_time, pick_time - add_time


def main():
    rng, agents = random.Random(0), []
    with ExitStack() as stack:
        for length in LENGTHS:
            os.environ["BT_AGENT_HOME"] = stack.enter_context(tempfile.TemporaryDirectory())
            agents.append(stack.enter_context(Agent("tabletop")))
            fill_queue(agents[-1], length, rng)
        rounds = [[measure_round(agent, rng) for agent in agents] for _ in range(ROUND_COUNT)]
    print("| operation |", *(f"{length:,} queued |" for length in LENGTHS), "ratio |\n|" + " --- |" * 4)
    for column, name in enumerate(("Adding one", "Picking the next")):
        short, long = (statistics.median(each[index][column] for each in rounds) for index in range(len(LENGTHS)))
        print(f"| {name} | {short * 1000:.2f} ms | {long * 1000:.2f} ms | {long / short:.2f}x |")


if __name__ == "__main__":
    main()

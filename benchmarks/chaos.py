"""The chaos test in full, over real DDS: python -m benchmarks.chaos [GOALS [SEED]]

The seed fixes the trees and the injected faults, not their timing. The exit code is 1 if there is any violation.
"""

import logging
import sys
import time

from test.support import rig
from test.support.chaos import ChaosRunner


def main(goal_count=10_000, seed=1):
    logging.disable(logging.WARNING)
    start, runner = time.monotonic(), ChaosRunner(seed, goals_per_restart=1000)
    with rig.isolate_environment():
        violation_counts = runner.run_goals(goal_count)
    elapsed = time.monotonic() - start
    print(f"{len(runner.run_indices):,} goals in {len(runner.run_end_times):,} runs and {elapsed:.0f} s, seed {seed}")
    print(", ".join(f"{name} {count:,}" for name, count in runner.event_counts.most_common()), end="\n\n")
    rows = (f"| {name} | {count} |" for name, count in violation_counts.items())
    print("| fault | count |\n| --- | --- |", *rows, sep="\n")
    sys.exit(any(violation_counts.values()))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))

"""A 24-hour shift in virtual time, judged from the robot's log: python -m benchmarks.shift [--kills N] [--seed N]

The exit code is 1 if a mission is lost or runs twice. With `--kills 0`, one process runs it all, which shows a leak.
"""

import argparse
import sys
import tempfile
from pathlib import Path

from benchmarks.measurement import select_size
from test.support.shift import HOUR, Shift, check_shift, run_shift

SAMPLE_PERIOD = 4 * HOUR
HOUR_COUNT, DELIVERY_COUNT, KILL_COUNT = select_size((24, 500, 20), quick=(2, 20, 1))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--kills", type=int, default=KILL_COUNT)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        shift = Shift(Path(directory), HOUR_COUNT, DELIVERY_COUNT, options.kills, options.seed)
        run_shift(shift, timeout=1800)
        counts, faults = check_shift(shift)
        print("| hour | memory, MiB | queue, KiB | saved state, KiB | traces, KiB |\n|" + " --- |" * 5)
        for sample in (each for each in shift.read_events("sample") if each["time"] % SAMPLE_PERIOD == 0):
            sizes = " | ".join(f"{sample[name] / 2**10:,.0f}" for name in ("queue", "robots", "traces"))
            print(f"| {sample['time'] / HOUR:.0f} | {sample['memory'] / 2**20:.1f} | {sizes} |")
    print(", ".join(f"{name} {number}" for name, number in sorted(counts.items())))
    print(f"{len(faults)} faults", *faults, sep="\n")
    sys.exit(bool(faults))


if __name__ == "__main__":
    main()

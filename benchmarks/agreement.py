"""Compare the validator with the executor: python -m benchmarks.agreement [CASES [FIRST_SEED]] [--jobs N]

Each seed gives one manifest and 20 trees. Each disagreement is written to `--output` when it is found, as SEED.INDEX
with its tree. The exit code is 1 if any tree is wrongly accepted.
"""

import argparse
import gc
import sys
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from test.support.agreement_oracle import ACCEPTED_VERDICTS, SEARCHED_VERDICTS, TREES_PER_MANIFEST, classify_cases
from test.support.tree_inventory import FORMS

VERDICTS = (*ACCEPTED_VERDICTS, "wrongly accepted", *SEARCHED_VERDICTS, "rejected, not run")
PROGRESS_INTERVAL = 50  # In seeds.


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", type=int, nargs="?", default=2000)
    parser.add_argument("first_seed", type=int, nargs="?", default=0)
    parser.add_argument("--jobs", type=int, default=1, help="worker processes; the counts do not depend on it")
    parser.add_argument("--output", type=Path, default=Path("build/disagreements.txt"))
    return parser.parse_args()


def format_summary(counts):
    searched_count = sum(counts[verdict] for verdict in SEARCHED_VERDICTS)
    return (
        f"{sum(counts[verdict] for verdict in VERDICTS):,} cases, {counts['wrongly accepted']} wrongly accepted, "
        f"{counts['wrongly rejected'] / max(searched_count, 1):.2%} of {searched_count:,} searched rejections false"
    )


def print_tables(counts):
    columns = (*ACCEPTED_VERDICTS, "wrongly accepted", "wrongly rejected")
    print("\n| form | cases |", *(f"{verdict} |" for verdict in columns))
    print("|" + " --- |" * (len(columns) + 2))
    for form in FORMS:
        cells = [sum(counts[form, verdict] for verdict in VERDICTS), *(counts[form, verdict] for verdict in columns)]
        print(f"| {form} |", *(f"{count:,} |" for count in cells))
    print(*(f"\n{verdict:24}{counts[verdict]:10,}" for verdict in VERDICTS), sep="")
    codes = (f"{key[1]} {count}" for key, count in counts.most_common() if key[0] == "false rejection")
    print(f"false rejections by first error: {', '.join(codes)}")


def main():
    options, start_time, counts = parse_arguments(), time.perf_counter(), Counter()
    seeds = range(options.first_seed, options.first_seed + options.cases // TREES_PER_MANIFEST)
    options.output.parent.mkdir(parents=True, exist_ok=True)
    gc.set_threshold(50_000)  # Each run leaves its behaviours in reference cycles, which are collected in batches.
    with ProcessPoolExecutor(options.jobs) as pool, options.output.open("w", buffering=1) as output:
        results = (pool.map if options.jobs > 1 else map)(classify_cases, seeds)
        for seed_count, (seed_counts, disagreements) in enumerate(results, 1):
            counts += seed_counts
            output.writelines(f"{disagreement}\n" for disagreement in disagreements)
            if seed_count % PROGRESS_INTERVAL == 0 or seed_count == len(seeds):
                print(f"{time.perf_counter() - start_time:.0f} s: {format_summary(counts)}", flush=True)
    print_tables(counts)
    sys.exit(bool(counts["wrongly accepted"]))


if __name__ == "__main__":
    main()

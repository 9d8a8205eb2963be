"""Fuzz the expression language: python -m benchmarks.expression_fuzz [CASES [FIRST_SEED]]"""

import sys
import time
from collections import Counter

from test.support.expression_generator import check_case


def main(case_count: str = "100000", first_seed: str = "0") -> None:
    counts, max_seconds = Counter[str](), 0.0
    for seed in range(int(first_seed), int(first_seed) + int(case_count)):
        start_time = time.process_time()
        try:
            counts[check_case(seed)] += 1
        except Exception as error:
            counts["defect"] += 1
            print(f"seed {seed}: {error!r:.400}")
        max_seconds = max(max_seconds, time.process_time() - start_time)
    for outcome in ("value", "unknown", "evaluation error", "type error", "syntax error", "defect"):
        print(f"{outcome:20}{counts[outcome]:10,}")
    print(f"{'slowest case':20}{max_seconds:10.3f} s of CPU, with any import of Pint")
    sys.exit(bool(counts["defect"]))


if __name__ == "__main__":
    main(*sys.argv[1:])

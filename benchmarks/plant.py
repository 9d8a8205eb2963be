"""The plant property test in full: python -m benchmarks.plant [--dds | --frames] [--cases N] [--seed S] [--case INDEX]

With no `--dds`, a case runs on a virtual clock and its seed fixes every event. Over DDS the seed fixes the case, not
its timing. The exit code is 1 if any case has a violation.
"""

import argparse
import logging
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from queue import SimpleQueue

from test.support import rig
from test.support.plant import in_process
from test.support.plant.cases import generate_case
from test.support.plant.frames import cases as frames_cases
from test.support.plant.frames import oracle as frames_oracle
from test.support.plant.frames.in_process import run_case as run_frames_case
from test.support.plant.history import Tolerances, count_events, format_log
from test.support.plant.oracle import CHECKS, find_violations

MAX_PRINTED_CASES = 20


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--dds", action="store_true", help="run over real DDS")
    parser.add_argument("--frames", action="store_true", help="run the plant for tf, poses and zones")
    parser.add_argument("--cases", type=int, help="default: 100,000, or 1,000 with --dds or --frames")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--case", type=int, metavar="INDEX", help="run this case alone, and print it with its log")
    parser.add_argument("--workers", type=int, default=8, help="with --dds: plants that run at once")
    parser.add_argument("--first-domain", type=int, default=215, help="with --dds: the first worker's ROS domain")
    parser.add_argument("--tolerance", type=float, default=0.2, help="with --dds: seconds allowed for a round trip")
    parser.add_argument("--logs", action="store_true", help="print the log of each case that has a violation")
    return parser.parse_args()


def run_in_process(cases):
    with in_process.use_memory_home():
        for case in cases:
            yield case, in_process.run_case(case), in_process.get_tolerances(case)


def run_over_dds(cases, domains, tolerances):
    from test.support.plant.dds import DdsRunner

    def run_case(case):
        runner = idle_runners.get()
        try:
            return case, runner.run_case(case), tolerances
        finally:
            idle_runners.put(runner)

    idle_runners = SimpleQueue()
    with rig.isolate_environment(), ExitStack() as stack:
        for domain in domains:
            idle_runners.put(stack.enter_context(closing(DdsRunner(domain))))
        yield from stack.enter_context(ThreadPoolExecutor(len(domains))).map(run_case, cases)


def check_cases(options, indexes):
    """Yield each case with its log and its violations."""
    if options.frames:
        with in_process.use_memory_home():
            for case in (frames_cases.generate_case(options.seed, index) for index in indexes):
                yield case, (log := run_frames_case(case)), frames_oracle.find_violations(case, log)
        return
    cases = (generate_case(options.seed, index) for index in indexes)
    domains = range(options.first_domain, options.first_domain + min(options.workers, len(indexes)))
    tolerances = Tolerances(
        round_trip=options.tolerance, discovery=0.4 + options.tolerance, redelivery=1.0 + options.tolerance
    )
    for case, log, case_tolerances in (
        run_over_dds(cases, domains, tolerances) if options.dds else run_in_process(cases)
    ):
        yield case, log, find_violations(case, log, case_tolerances)


def main():
    options = parse_arguments()
    logging.disable(logging.WARNING)
    case_count = options.cases or (1000 if options.dds or options.frames else 100_000)
    indexes = range(case_count) if options.case is None else [options.case]
    checks, count_log = (frames_oracle.CHECKS, frames_oracle.count_events) if options.frames else (CHECKS, count_events)
    event_counts, violation_counts, failed_count = Counter(), Counter(), 0
    start = time.perf_counter()
    for case, log, violations in check_cases(options, indexes):
        event_counts += count_log(log)
        violation_counts.update({code for code, _ in violations})
        failed_count += bool(violations)
        is_printed = violations and failed_count <= MAX_PRINTED_CASES
        if options.case is not None or (is_printed and options.logs):
            print(case, format_log(log), sep="\n")
        for code, message in violations[:3] if is_printed else ():
            print(f"--seed {case.seed} --case {case.index}: {code}: {message}", flush=True)
    print(f"{len(indexes):,} cases in {time.perf_counter() - start:.0f} s, seed {options.seed}")
    print(", ".join(f"{name} {count:,}" for name, count in event_counts.most_common()), end="\n\n")
    print(
        "| violation | cases |\n| --- | --- |", *(f"| {code} | {violation_counts[code]} |" for code in checks), sep="\n"
    )
    sys.exit(bool(failed_count))


if __name__ == "__main__":
    main()

"""What the topics share: the quick form's switch, skipping, and timing."""

import compileall
import os
import resource
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, NoReturn

import bt_agent

QUICK_VARIABLE = "BT_AGENT_BENCH_QUICK"
SKIPPED_EXIT_CODE = 77  # As in Automake.


class Timing(NamedTuple):
    cpu_ms: float
    wall_ms: float


def select_size[T](full: T, *, quick: T) -> T:
    """Return `quick` under `python -m benchmarks --quick`, and otherwise `full`."""
    return quick if os.environ.get(QUICK_VARIABLE) else full


def skip_topic(reason: str) -> NoReturn:
    print(f"Skipped: {reason}.")
    sys.exit(SKIPPED_EXIT_CODE)


def compile_package(directory: Path = Path(bt_agent.__file__).parent) -> None:
    """Cache the bytecode under `directory`, as an installed package has it."""
    compileall.compile_dir(directory, quiet=1)


def get_child_cpu_time() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure_call(
    function: Callable[[], object], repetitions: int, cpu_clock: Callable[[], float] = time.process_time
) -> Timing:
    """Return the minimum times of `function` over `repetitions` calls."""
    timings = []
    for _ in range(repetitions):
        cpu_start, wall_start = cpu_clock(), time.perf_counter()
        function()
        timings.append((1e3 * (cpu_clock() - cpu_start), 1e3 * (time.perf_counter() - wall_start)))
    return Timing(*map(min, zip(*timings, strict=True)))


def print_timings(timings_by_scale: Mapping[int, Mapping[str, Timing]]) -> None:
    """Print a table with a CPU column and a wall column for each scale."""

    def print_row(cells: Sequence[str]) -> None:
        print("|", " | ".join(cells), "|")

    print_row(["ms", *(f"{clock}, {scale}x" for clock in ("CPU", "wall") for scale in timings_by_scale)])
    print_row(["---"] * (1 + 2 * len(timings_by_scale)))
    for name in next(iter(timings_by_scale.values())):
        clocks = zip(*(timings[name] for timings in timings_by_scale.values()), strict=True)
        print_row([name, *(f"{value:,.{2 * (value < 10)}f}" for values in clocks for value in values)])

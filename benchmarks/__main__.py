"""Run each topic in a process of its own, and summarise: python -m benchmarks [--quick] [TOPIC...]

The seeded searches for faults are short here; each one's own command runs it at any length. The quick form shows
that the topics work. Its samples are too small for a figure, and it loads no model.
XML_CORPUS and RELEASE_CHECKOUT in the environment name the directories that two topics need.
"""

import argparse
import os
import shlex
import subprocess
import sys
import time
from pathlib import Path

from benchmarks.measurement import QUICK_VARIABLE, SKIPPED_EXIT_CODE

ROOT = Path(__file__).parents[1]
MODEL_TOPICS = {"answers", "fleet_planning", "follow_ups", "planning", "quantiser"}
UNSEEN_SUITES = " ".join(f"benchmarks/suites/unseen/robot_{name}.yaml" for name in "abc")
# The arguments of each run of a topic. Any other topic runs once, with none.
FULL_ARGUMENTS = {
    "agreement": ["2000 --jobs 2"],
    "chaos": ["1000"],
    "plant": ["--cases 2000", "--frames --cases 100", "--dds --cases 16"],
    "planning": [f"{UNSEEN_SUITES} --first 1 --step 2"],
}
QUICK_ARGUMENTS = {
    "agreement": ["100"],
    "chaos": ["100"],
    "executor": ["memory steps idle size rule"],
    "expression_fuzz": ["1000"],
    "fleet": ["2"],
    "plant": ["--cases 100", "--frames --cases 10", "--dds --cases 1"],
    "transforms": ["1"],
}
DIRECTORY_VARIABLES = {"release": "RELEASE_CHECKOUT", "xml_corpus": "XML_CORPUS"}


def list_topics() -> list[str]:
    """Return the modules that can be run."""
    return sorted(path.stem for path in ROOT.glob("benchmarks/[a-z]*.py") if "\nif __name__" in path.read_text())


def list_commands(topic: str, is_quick: bool) -> list[list[str]]:
    """Return the module and the arguments of each run of `topic`."""
    directory = os.environ.get(DIRECTORY_VARIABLES.get(topic, ""))
    texts = (QUICK_ARGUMENTS if is_quick else FULL_ARGUMENTS).get(topic, [""])
    return [[f"benchmarks.{topic}", *text.split(), *filter(None, [directory])] for text in texts]


def run_command(command: list[str], is_skipped: bool) -> str:
    """Run `command`, and return its row of the summary."""
    print(f"\n## python -m {shlex.join(command)}\n", flush=True)
    start_time = time.monotonic()
    if is_skipped:
        print("Skipped: the quick form loads no model.")
    exit_code = SKIPPED_EXIT_CODE if is_skipped else subprocess.call([sys.executable, "-u", "-m", *command], cwd=ROOT)
    status = {0: "ran", SKIPPED_EXIT_CODE: "skipped"}.get(exit_code, f"FAILED with {exit_code}")
    return f"| {shlex.join(command)} | {status} | {time.monotonic() - start_time:.0f} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("topics", nargs="*", choices=list_topics(), help="default: all")
    parser.add_argument("--quick", action="store_true")
    options = parser.parse_args()
    os.environ[QUICK_VARIABLE] = "1" if options.quick else ""
    rows = [
        run_command(command, is_skipped=options.quick and topic in MODEL_TOPICS)
        for topic in options.topics or list_topics()
        for command in list_commands(topic, options.quick)
    ]
    print("\n| topic | result | seconds |\n| --- | --- | --- |", *rows, sep="\n")
    sys.exit(any("| FAILED" in row for row in rows))


if __name__ == "__main__":
    main()

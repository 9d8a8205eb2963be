"""Ask questions about a live ROS graph with planted faults, and count the right answers and the calls."""

import argparse
import json
import time
from collections import Counter
from pathlib import Path
from statistics import median
from tempfile import gettempdir

from benchmarks.questions import is_correct, load_questions, open_scenario
from bt_agent.answers.answerer import QUOTATION_PREFIX
from bt_agent.traces.reader import read_trace

TARGET = 32


def ask_question(agent, question):
    """Return the row of the output file for `question`."""
    start_time = time.monotonic()
    result = agent.answer(question.text)
    return {
        "category": question.category,
        "question": question.text,
        "answer": result.spoken_response,
        "status": result.status,
        "sources": result.sources,
        "is_correct": result.status == "answered" and is_correct(question, result.spoken_response),
        "seconds": round(time.monotonic() - start_time, 1),
        "tools": [record for record in read_trace(Path(result.trace)) if record["kind"] == "tool"],
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("set", nargs="?", choices=["unseen", "development"], default="unseen")
    parser.add_argument("--model", help="Default: the embedded model.")
    parser.add_argument("--output", type=Path, default=Path(gettempdir(), "bt_agent-answers.jsonl"))
    options = parser.parse_args()
    rows = []
    with open_scenario(model=options.model) as (agent, get_command_count), options.output.open("w") as output:
        agent.start_log_capture()  # As every long-running front end does.
        initial_count = get_command_count()
        for question in load_questions(options.set):
            rows.append(ask_question(agent, question))
            print(json.dumps(rows[-1]), file=output, flush=True)
        call_count = get_command_count() - initial_count
    correct_rows = [row for row in rows if row["is_correct"]]
    correct_counts = Counter(row["category"] for row in correct_rows)
    for category, count in Counter(row["category"] for row in rows).items():
        print(f"{category}: {correct_counts[category]} of {count}")
    quotation_count = sum(row["answer"].startswith(QUOTATION_PREFIX) for row in correct_rows)
    print(f"Right: {len(correct_rows)} of {len(rows)} (target {TARGET}); {quotation_count} quote a tool's result.")
    print(f"Calls that reached a server: {call_count} (target 0).")
    print(f"Median time: {median(row['seconds'] for row in rows):.1f} s. The answers are in {options.output}.")


if __name__ == "__main__":
    main()

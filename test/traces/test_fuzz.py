"""Fuzz traces: a seeded mutation gives an error message, a timeline or a replay, never a crash or a hang."""

import copy
import json
import random
from pathlib import Path

from typer.testing import CliRunner

from bt_agent.agent import Agent
from bt_agent.frontends.cli import app
from test.support.mutation import CASE_COUNT, EDGE_VALUES, walk_entries

SET_SPEED = {"set_speed": {"value": 0.1}}
RUNS = [
    ("tabletop", {"pick": 1}, {"grasp": {"label": "cup", "color": "red"}}),
    ("r80", {"set_speed": 2}, {"timeout": {"seconds": 9, "do": {"retry": {"times": "forever", "do": SET_SPEED}}}}),
    ("r80", {}, {"sequence": [SET_SPEED, {"race": [{"wait": 2}, {"wait": 3}]}, {"check": "set_speed > 0.2"}]}),
]


def record_trace(manifest, fail, tree):
    with Agent(manifest, fail=fail) as agent:
        return Path(agent.run_tree(tree).trace).read_text().splitlines()


def mutate_trace(lines, rng):
    """Delete, duplicate, move or truncate a line, or delete a field or set it to an edge value."""
    lines = list(lines)
    index, other_index = rng.randrange(len(lines)), rng.randrange(len(lines))
    match rng.choice(["drop", "repeat", "move", "cut", *["field"] * 8]):
        case "drop":
            del lines[index]
        case "repeat":
            lines.insert(other_index, lines[index])
        case "move":
            lines.insert(other_index, lines.pop(index))
        case "cut":
            lines[index] = lines[index][: rng.randrange(len(lines[index]))]
        case "field":
            record = json.loads(lines[index])
            container, key = rng.choice(rng.choice([list(walk_entries(record)), [(record, key) for key in record]]))
            container[key] = copy.deepcopy(
                rng.choice([*EDGE_VALUES, 10**400, "call", "result", "stop", "pause", "state"])
            )
            if rng.random() < 0.2:
                del container[key]
            lines[index] = json.dumps(record)
    return "".join(f"{line}\n" for line in lines)


def test_trace_command_mutated_trace_never_crashes(home, caplog):
    traces, exit_codes = [record_trace(*run) for run in RUNS], set()
    path = home / "traces" / "last.jsonl"
    for seed in range(CASE_COUNT):
        rng = random.Random(seed)
        path.write_text(mutate_trace(rng.choice(traces), rng))
        for arguments in (["-n", "1"], ["last"], ["last", "--replay"]):
            result = CliRunner().invoke(app, ["trace", *arguments])
            assert isinstance(result.exception, SystemExit | None), (seed, arguments, result.exc_info)
            assert "Internal error" not in result.output + caplog.text, seed
            exit_codes.add(result.exit_code)
    assert exit_codes == {0, 1, 2}

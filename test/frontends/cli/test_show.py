"""`show`, `convert`, `library`, `run --input` and `Agent.call` with subtrees, shadowable kinds and units."""

import json
import subprocess
import sys

import pytest

from bt_agent import Agent

FILES = {
    "library/twice.yaml": "{inputs: {body: node}, root: {repeat: {times: 2, do: {run: $body}}}}",
    "caller.yaml": "twice: {body: {set_speed: {value: 20 cm/s}}}",
    "typo.yaml": "sequence:\n  - wait_until: {condtion: ready}",
    "cruise.yaml": "{inputs: {speed: {type: number, units: m/s}}, root: {set_speed: {value: $speed}}}",
    "watch.yaml": "reactive_sequence: [is_clear: {}, wait: 5]",
    "rover.yaml": "{robot: rover, skills: [{name: is_clear, interface: {type: service, name: /clear}}, "
    "{name: run, input_schema: {speed: number}, interface: {type: action, name: /run}}]}",
    "sprint.yaml": "run: {speed: 2}",
}


@pytest.fixture
def run_cli(tmp_path):
    (tmp_path / "library").mkdir()
    for name, text in FILES.items():
        (tmp_path / name).write_text(text)

    def run_cli(arguments, *quoted_arguments):
        command = [sys.executable, "-m", "bt_agent", *arguments.split(), *quoted_arguments]
        process = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, input="", check=False)
        assert "Traceback" not in process.stderr
        return process

    return run_cli


def test_show_with_library_draws_subtree_and_definition(run_cli, tmp_path):
    assert run_cli("show caller.yaml -m r80 --library library -o caller.svg").stdout.splitlines() == [
        "twice()",
        "├─ body: set_speed(value='20 cm/s')",
        "└─ definition: repeat 2 times",
        "   └─ run $body",
    ]
    assert "run $body" in (tmp_path / "caller.svg").read_text()


@pytest.mark.parametrize(("options", "code", "severity"), [("", 0, "warning"), ("-m r80", 3, "error")])
def test_show_malformed_shadowable_node_reports_its_syntax_error(run_cli, options, code, severity):
    process = run_cli(f"show typo.yaml {options}")
    assert process.returncode == code
    assert f"typo.yaml:2: {severity} [syntax]" in process.stderr and "did you mean condition" in process.stderr


def test_show_skill_that_shadows_a_kind_draws_a_call(run_cli):
    process = run_cli("show sprint.yaml -m rover.yaml")
    assert (process.returncode, process.stdout, process.stderr) == (0, "run(speed=2)\n", "")


def test_show_library_without_manifest_is_a_usage_error(run_cli):
    process = run_cli("show caller.yaml --library library")
    assert process.returncode == 2 and "--manifest" in process.stderr


def test_convert_subtree_argument_through_xml_keeps_the_outline(run_cli):
    options = "-m r80 --library library"
    assert run_cli(f"convert caller.yaml caller.xml {options}").returncode == 0
    assert "body: set_speed(" in run_cli(f"show caller.xml {options}").stdout


def test_library_lists_and_saves_a_decorator(run_cli):
    assert run_cli("library save again -m r80 --from library/twice.yaml").returncode == 0
    entry = {tree["name"]: tree for tree in json.loads(run_cli("library list -m r80 --json").stdout)["trees"]}["again"]
    assert (entry["fits"], entry["subtree_inputs"]) == (True, ["body"])


def test_run_input_with_units_is_converted_to_a_plain_number(run_cli):
    result = json.loads(run_cli("run --tree cruise.yaml -m r80 --json --input", "speed=20 cm/s").stdout)
    assert (result["calls"][0]["args"], result["state"]["set_speed"]) == ({"value": 0.2}, 0.2)


def test_run_input_with_incompatible_units_is_rejected(run_cli):
    process = run_cli("run --tree cruise.yaml -m r80 --input", "speed=20 kg")
    assert process.returncode == 3 and "20 kg cannot be converted to m/s" in process.stdout


def test_call_argument_with_units_is_converted_to_a_plain_number():
    with Agent("r80") as agent:
        (value,) = agent.call("set_speed", {"value": "20 cm/s"}).calls[0].args.values()
    assert (value, type(value)) == (0.2, float)


def test_run_polled_condition_prints_only_its_change(run_cli, tmp_path):
    (tmp_path / "scenario.yaml").write_text("outputs: {is_clear: [{}, {}, {}, {failure: blocked}]}")
    lines = run_cli("run --tree watch.yaml -m rover.yaml --scenario scenario.yaml").stdout.splitlines()
    assert [line.partition(":")[0] for line in lines[1:3]] == [
        "✓ is_clear() succeeded",
        "✗ is_clear() was polled, and failed",
    ]

"""The commands, run as subprocesses: their output and exit codes."""

import json
import os
import pty
import signal
import subprocess
import sys

import pytest

RAMP = "sequence:\n  - set_speed: {value: 0.3}\n  - set_speed: {value: 0.6}\n"
COMMAND = [sys.executable, "-m", "bt_agent"]


@pytest.fixture
def run_cli(tmp_path):
    def run_cli(arguments, tree=RAMP):
        (tmp_path / "tree.yaml").write_text(tree)
        process = subprocess.run(
            [*COMMAND, *arguments.split()], cwd=tmp_path, capture_output=True, text=True, input="", check=False
        )
        assert "Traceback" not in process.stderr
        return process.returncode, json.loads(
            process.stdout
        ) if "--json" in arguments else process.stdout + process.stderr

    return run_cli


def test_run_valid_tree_reports_calls_and_state(run_cli):
    code, result = run_cli("run --tree tree.yaml -m r80 --json")
    assert (code, result["status"], result["state"]["set_speed"]) == (0, "succeeded", 0.6)
    assert [(call["args"], call["outcome"]) for call in result["calls"]] == [
        ({"value": v}, "succeeded") for v in (0.3, 0.6)
    ]


@pytest.mark.parametrize(
    ("options", "tree", "code", "status"),
    [
        ("--fail set_speed", RAMP, 1, "failed"),
        ("--state set_speed=0.8", RAMP, 3, "rejected"),
        ("", "sequence: [", 3, "rejected"),
        ("--input speed=0.2", "{inputs: {speed: number}, root: {set_speed: {value: $speed}}}", 0, "succeeded"),
        ("--input speed=0.9", "{inputs: {speed: number}, root: {set_speed: {value: $speed}}}", 3, "rejected"),
        ("--library missing", RAMP, 2, "rejected"),
    ],
)
def test_run_outcome_sets_exit_code_and_status(run_cli, options, tree, code, status):
    exit_code, result = run_cli(f"run --tree tree.yaml -m r80 --json {options}", tree)
    assert (exit_code, result["status"]) == (code, status)
    assert status != "rejected" or (result["calls"] == [] and result["diagnostics"])


@pytest.mark.parametrize(
    ("arguments", "expected_text"),
    [
        ("run -m r80", "either a goal"),
        ("run --tree tree.yaml -m r80 --state set_sped=0", "did you mean"),
        ("run --tree tree.yaml -m r80 --fail jump", "unknown skill 'jump'"),
        ("run --tree tree.yaml -m r80 --backend ros --state set_speed=0", "does not apply"),
        ("check missing.yaml -m r80", "No such file"),
        ("check tree.yaml -m tree.yaml", "Unknown key sequence"),
        ("convert tree.yaml tree.txt", "names no format"),
        ("convert tree.yaml missing/tree.json", "No such file"),
    ],
)
def test_command_invalid_usage_exits_2_with_reason(run_cli, arguments, expected_text):
    code, text = run_cli(arguments)
    assert code == 2 and expected_text in " ".join(text.replace("│", " ").split())


def test_check_invalid_tree_reports_error_location(run_cli):
    assert run_cli("check tree.yaml -m r80 --json") == (0, {"ok": True, "diagnostics": []})
    code, report = run_cli("check tree.yaml -m r80 --json", RAMP.replace("0.6", "0.7"))
    (error,) = report["diagnostics"]
    assert (code, report["ok"], error["code"], error["severity"]) == (3, False, "step_too_large", "error")
    assert (error["file"], error["line"], error["path"]) == ("tree.yaml", 3, "sequence[1].set_speed.value")


def test_manifest_check_reports_stop_values_or_error_line(run_cli):
    stop_values = {"set_speed": 0, "set_gripper_force": None, "set_mode": None}
    assert run_cli("manifest check -m r80 --json") == (0, {"ok": True, "diagnostics": [], "stop_values": stop_values})
    code, report = run_cli("manifest check tree.yaml --json", "skils: []")
    assert (code, report["diagnostics"][0]["line"]) == (3, 1)


def test_output_control_characters_are_escaped(run_cli):
    tree = '{set_speed: {value: 0.1}, name: "\\e[2J[red]", why: "\\e]0;title\\a"}'
    assert "\\x1b[2J[red]" in run_cli("show tree.yaml", tree)[1]
    assert "\x1b" not in run_cli("run --tree tree.yaml -m r80 --fail set_speed", tree)[1]


def test_run_latin1_locale_succeeds(run_cli, monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "latin-1")
    code, text = run_cli("run --tree tree.yaml -m r80")
    assert code == 0 and "set_speed(value=0.6) succeeded" in text


@pytest.mark.parametrize(
    ("arguments", "tree", "expected_text"),
    [("eval tree.yaml", "", "is empty. It needs cases"), ("show tree.yaml", "go:\n  to:\xa0dock", "to:\\xa0dock")],
)
def test_command_malformed_file_reports_cause(run_cli, arguments, tree, expected_text):
    assert expected_text in run_cli(arguments, tree)[1]


@pytest.mark.parametrize("arguments", ["--help", "check tree.yaml -m r80", "show tree.yaml"])
def test_quick_command_imports_no_heavy_module(run_cli, monkeypatch, arguments):
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")
    loaded = {row.rpartition("|")[2].strip() for row in run_cli(arguments)[1].splitlines()}
    assert "typer" in loaded
    assert not loaded & {"langchain_core", "rclpy", "xllamacpp", "py_trees", "numpy", "lxml", "fastapi"}


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_run_on_signal_stops_robot_and_exits_130(spawn, tmp_path, signal_number):
    (tmp_path / "tree.yaml").write_text(RAMP + "  - wait: 600\n")
    child = spawn(
        "-m",
        "bt_agent",
        "run",
        "--tree",
        tmp_path / "tree.yaml",
        "-m",
        "r80",
        "--real-time",
        "--json",
        ready="0.6) succeeded",
    )
    child.send_signal(signal_number)
    assert child.wait(30) == 130
    result = json.loads(child.output.splitlines()[-1])
    assert (result["status"], result["state"]["set_speed"]) == ("stopped", 0)


def test_run_on_terminal_shows_live_tree(tmp_path):
    (tmp_path / "tree.yaml").write_text("grasp: {label: cup, color: red}")
    master_fd, slave_fd = pty.openpty()
    arguments = ["run", "--tree", tmp_path / "tree.yaml", "-m", "tabletop", "--real-time"]
    with subprocess.Popen(
        [*COMMAND, *arguments], stdout=slave_fd, env=os.environ | {"TERM": "xterm", "COLUMNS": "200"}
    ):
        screen = b""
        while b"Trace:" not in screen:
            screen += os.read(master_fd, 65536)
    os.close(master_fd), os.close(slave_fd)
    assert all(text in screen.decode() for text in ("simulator", "▶ pick(", "✓ pick(", "%"))


def test_run_tree_with_unreplaced_reference_prints_warning(command_line, tmp_path):
    (path := tmp_path / "tree.yaml").write_text("sequence: [let: {name: Ann}, say: {text: 'Thanks, $name'}]")
    process = command_line("run", "--tree", str(path), "-m", "service", "--json")
    assert process.returncode == 0 and "[literal_placeholder]" in process.stderr

"""Writing traces, and listing, showing and replaying them with `bt-agent trace`."""

import json
import math
import resource
import signal
from pathlib import Path
from queue import SimpleQueue
from types import SimpleNamespace
from uuid import uuid4

import pytest
from typer.testing import CliRunner

from bt_agent.agent import Agent
from bt_agent.bundled import get_bundled_directory
from bt_agent.execution.record_buffer import RecordBuffer
from bt_agent.frontends.cli import app
from bt_agent.geometry.cache import TransformCache
from bt_agent.geometry.transform import Transform
from bt_agent.robots.protocol import Feedback
from bt_agent.traces import Trace
from bt_agent.traces.reader import TraceError, read_trace
from bt_agent.traces.replay import replay_trace

GRASP = {"grasp": {"label": "cup", "color": "red"}}


def run_trace_command(*arguments):
    return CliRunner().invoke(app, ["trace", *map(str, arguments)])


def read_kinds(path):
    return [record["kind"] for record in read_trace(path)]


def test_write_record_any_value_produces_strict_json():
    trace = Trace()
    trace.write_record(
        "unusual", kind="of field", nan=math.nan, lone="\udcff", instance=object(), line="a\nb", nested={1: {2}}
    )
    trace.write_record("plain", infinite=math.inf, data=b"\xff", huge=10**30)
    header, unusual, plain = (
        json.loads(line, parse_constant=pytest.fail) for line in trace.path.read_text().splitlines()
    )
    assert (header["version"], unusual["kind"], unusual["nan"], unusual["line"]) == (1, "unusual", None, "a\nb")
    assert (plain["infinite"], plain["huge"]) == (None, 10**30)
    assert trace.path.stat().st_mode & 0o077 == 0


def test_write_record_on_full_disk_drops_whole_records_and_counts_them(caplog):
    trace = Trace()
    trace.write_record("kept")
    limits, handler = resource.getrlimit(resource.RLIMIT_FSIZE), signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (trace.path.stat().st_size + 10, limits[1]))
    try:
        trace.write_record("lost", text="x" * 100)
        trace.write_record("lost", text="x" * 100)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    trace.write_record("kept")
    assert read_kinds(trace.path) == ["trace", "kept", "gap", "kept"]
    assert list(read_trace(trace.path))[2]["records"] == 2
    assert caplog.text.count("will be incomplete") == 1


def test_trace_directory_creation_failure_only_warns(home, caplog):
    (home / "traces").write_text("a file")
    Trace().write_record("lost")
    assert "will be incomplete" in caplog.text


def test_feedback_at_high_rate_is_downsampled(monkeypatch):
    buffer, outbox, goal = RecordBuffer(lambda: 0.0, TransformCache(Transform)), SimpleQueue(), uuid4()
    buffer.open(outbox)
    for tick in range(36_000):  # 10 Hz for an hour, with alternating stages.
        monkeypatch.setattr(
            "bt_agent.execution.record_buffer.time", SimpleNamespace(monotonic=lambda tick=tick: tick / 10)
        )
        buffer.record_feedback("go", Feedback(goal, f"stage {tick % 2}", 0.5, "x" * 10_000))
    buffer.flush()
    records = outbox.get()
    assert 50 < len(records) < 500
    assert len(json.dumps(records)) < 400_000


@pytest.mark.parametrize(
    ("text", "expected_text"),
    [
        ("", "not a trace"),
        ("[1]\n", "not a trace"),
        ('{"kind": "trace", "version": 2}\n', "later release"),
        ('{"kind": "trace", "version": 1}\nnonsense\n{"kind": "end"}\n', ":2: This line is not a record"),
    ],
)
def test_read_trace_invalid_file_is_rejected(tmp_path, text, expected_text):
    (path := tmp_path / "trace.jsonl").write_text(text)
    with pytest.raises(TraceError, match=expected_text):
        read_kinds(path)
    result = run_trace_command(path)
    assert result.exit_code == 2 and expected_text in result.output


def test_trace_command_oversize_or_deeply_nested_line_is_rejected(monkeypatch):
    monkeypatch.setattr("bt_agent.traces.reader.MAX_LINE_BYTES", 2**20)
    for line, expected_text in (("x" * 2**21, "is too large"), ("[" * 100_000, "is not a record")):
        (trace := Trace()).write_record("start")
        with trace.path.open("a") as file:
            print(line, file=file)
        result = run_trace_command(trace.path)
        assert result.exit_code == 2 and f":3: This line {expected_text}" in result.output


def test_trace_command_after_runs_lists_shows_and_replays_them():
    assert "no traces" in run_trace_command().output
    with Agent("tabletop", fail={"pick": 1}) as agent:
        first = agent.run_tree({"detect_object": {"label": "\x1b[2Jcup"}}, who="eve\x1b]0;title\x07")
        second = agent.run_tree(GRASP)
    rows = run_trace_command().output.splitlines()
    assert ["failed" in rows[0], "succeeded" in rows[1]] == [True, True]
    assert "\x1b" not in run_trace_command().output + run_trace_command(first.trace).output

    timeline = run_trace_command("last").output
    assert "failed at stage grasping" in timeline and "4 calls in" in timeline
    assert run_trace_command(rows[1].split()[0][-8:]).output == timeline
    assert run_trace_command("no-such-run").exit_code == 2

    replayed = run_trace_command(second.trace, "--replay")
    assert (replayed.exit_code, replayed.output.splitlines()[-1]) == (0, "The tree succeeded, as recorded.")


def test_replay_after_earlier_runs_restores_their_poses():
    with Agent("tabletop") as agent:
        agent.call("detect_object", {"label": "cup", "color": "red"})
        picked = agent.call("pick", {"object_id": "red_cup"})
    assert run_trace_command(picked.trace, "--replay").exit_code == 0


def test_replay_with_stricter_manifest_reports_the_divergence(tmp_path):
    with Agent("r80") as agent:
        result = agent.run_tree({"sequence": [{"set_speed": {"value": 0.1}}, {"set_speed": {"value": 0.4}}]})
    stricter = tmp_path / "r80.yaml"
    stricter.write_text(
        (get_bundled_directory("manifests") / "r80.yaml").read_text().replace("max_delta: 0.3", "max_delta: 0.2")
    )
    replayed = run_trace_command(result.trace, "--replay", "-m", stricter)
    assert replayed.exit_code == 1 and "where the trace has set_speed(value=0.4)" in replayed.output


def test_trace_truncated_at_any_byte_is_readable(tmp_path):
    with Agent("tabletop") as agent:
        result = agent.run_tree(GRASP)
    content, truncated_path = Path(result.trace).read_bytes(), tmp_path / "cut.jsonl"
    for size in range(content.index(b'"kind":"begin"'), len(content) - 1, 97):
        truncated_path.write_bytes(content[:size])
        assert "The trace has no end" in run_trace_command(truncated_path).output
        (replayed,) = replay_trace(read_trace(truncated_path))
        assert replayed.divergence or replayed.status == "succeeded"
    truncated_path.write_bytes(content[: content.rindex(b'{"kind":"result"')])
    assert "No result was recorded for pick(" in run_trace_command(truncated_path).output


def test_timeline_with_several_answers_sums_tokens_and_latency():
    trace = Trace()
    for _ in range(2):
        trace.write_record("answer", text="pick()", input_tokens=100, output_tokens=7, seconds=0.25)
    trace.write_record("call", surprising="fields")
    timeline = run_trace_command(trace.path).output
    assert "The model read 200 tokens and wrote 14 in 0.50 s." in timeline and "surprising: fields" in timeline

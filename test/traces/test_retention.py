"""Traces stay within their disk quota."""

import os
import threading
from contextlib import closing
from pathlib import Path

import pytest
from typer.testing import CliRunner

from bt_agent.agent import Agent
from bt_agent.frontends.cli import app
from bt_agent.traces import Trace
from bt_agent.traces.reader import list_traces, read_trace, summarise_trace

QUOTA_BYTES = 2**20


@pytest.fixture(autouse=True)
def small_quota(monkeypatch):
    monkeypatch.setenv("BT_AGENT_MAX_TRACE_MB", "1")


def join_pruning():
    for thread in threading.enumerate():
        if thread.name == "trace-pruning":
            thread.join()


def write_trace(byte_count=20_000):
    with closing(Trace()) as trace:
        trace.write_record("start", goal="x" * byte_count)
    join_pruning()
    return trace.path


def measure_traces():
    return sum(path.stat().st_size for path in list_traces())


def create_sparse_traces(directory, count, byte_count):
    directory.mkdir(exist_ok=True)
    paths = [directory / f"20200101-000000-{index:09}.jsonl" for index in range(count)]
    for path in paths:
        path.touch()
        os.truncate(path, byte_count)
    return paths


def test_quota_many_runs_keeps_the_newest_traces():
    paths = []
    for _ in range(150):
        paths.append(write_trace())
        assert measure_traces() <= QUOTA_BYTES
    remaining = set(list_traces())
    assert len(remaining) > 30
    assert remaining == set(paths[-len(remaining) :])


def test_quota_by_default_prunes_existing_traces_before_the_command_exits(home, monkeypatch, command_line, tmp_path):
    monkeypatch.delenv("BT_AGENT_MAX_TRACE_MB")
    paths = create_sparse_traces(home / "traces", 10, 100 * 2**20)
    (tree := tmp_path / "tree.yaml").write_text("wait: 0")
    assert command_line("run", "--tree", tree, "-m", "r80").returncode == 0
    assert [path.exists() for path in paths] == [False] * 7 + [True] * 3


def test_pruning_open_and_renamed_traces_are_kept(home, spawn):
    code = "import bt_agent.traces as t, signal; t.Trace().write_record('start'); print('open'); signal.pause()"
    child = spawn("-c", code, ready="open")
    (foreign,) = list_traces()
    renamed = write_trace().rename(home / "traces" / "incident.jsonl")
    with closing(Trace()) as own:
        own.write_record("start")
        for _ in range(60):
            write_trace()
        assert (summarise_trace(foreign).is_open, summarise_trace(own.path).is_open, renamed.exists()) == (
            True,
            True,
            True,
        )
    child.kill()
    child.wait()
    assert (summarise_trace(foreign).status, summarise_trace(foreign).is_open) == ("unfinished", False)
    for _ in range(20):
        write_trace()
    assert (foreign.exists(), own.path.exists(), renamed.exists()) == (False, False, True)


def test_pruning_below_the_quota_lists_no_directory(monkeypatch):
    write_trace()
    directories = []
    monkeypatch.setattr(os, "scandir", directories.append)
    for _ in range(20):
        write_trace()
    assert directories == []


def test_pruning_in_a_run_uses_its_own_thread(home, monkeypatch):
    create_sparse_traces(home / "traces", 4, QUOTA_BYTES)
    thread_names, unlink = set(), Path.unlink

    def record_unlink(path, **options):
        thread_names.add(threading.current_thread().name)
        unlink(path, **options)

    monkeypatch.setattr(Path, "unlink", record_unlink)
    with Agent("r80") as agent:
        assert agent.run_tree({"wait": 0}).status == "succeeded"
    join_pruning()
    assert thread_names == {"trace-pruning"}


def test_compaction_long_run_keeps_the_first_and_last_records_and_counts_the_rest():
    record_count = 3000
    with closing(Trace()) as trace:
        trace.write_record("start", goal="patrol")
        for index in range(record_count):
            trace.write_record("sample", index=index, text="x" * 500)
            assert trace.path.stat().st_size <= QUOTA_BYTES // 8
        assert summarise_trace(trace.path).is_open
        trace.write_record("end", status="stopped")
    records = list(read_trace(trace.path))
    next_index = 0
    for record in records[2:-1]:
        assert record["kind"] == "gap" or record["index"] == next_index
        next_index += record.get("records", 1)
    assert next_index == record_count
    assert (records[2]["index"], records[-2]["index"]) == (0, record_count - 1)
    assert [record["t"] for record in records[1:]] == sorted(record["t"] for record in records[1:])
    summary = summarise_trace(trace.path)
    assert (summary.goal, summary.status, summary.is_open) == ("patrol", "stopped", False)
    assert trace.path.stat().st_mode & 0o777 == 0o600


def test_record_larger_than_the_quota_becomes_a_gap(caplog):
    with closing(Trace()) as trace:
        trace.write_record("prompt", text="x" * 2 * QUOTA_BYTES)
        trace.write_record("end")
    assert [record["kind"] for record in read_trace(trace.path)] == ["trace", "gap", "end"]
    assert "the maximum is 32,768. Raise BT_AGENT_MAX_TRACE_MB." in caplog.text


@pytest.mark.parametrize("value", ["0", "-1", "1GB", "0.5"])
def test_quota_invalid_value_is_a_usage_error(value, monkeypatch, tmp_path):
    monkeypatch.setenv("BT_AGENT_MAX_TRACE_MB", value)
    (tree := tmp_path / "tree.yaml").write_text("wait: 0")
    result = CliRunner().invoke(app, ["run", "--tree", str(tree), "-m", "r80"])
    assert result.exit_code == 2
    assert f"BT_AGENT_MAX_TRACE_MB is '{value}'. Set it to a positive whole number of MiB" in result.output


def test_summary_unconfirmed_outcome_is_listed():
    with closing(Trace()) as trace:
        trace.write_record("start")
        trace.write_record("outcome", status="stopped", unconfirmed=True)
        trace.write_record("end", status="stopped")
    assert summarise_trace(trace.path).unconfirmed
    assert "stopped, unconfirmed" in CliRunner().invoke(app, ["trace"]).output

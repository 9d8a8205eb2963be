"""Checkpoints survive crashes, full disks and concurrent coordinators."""

import resource
from contextlib import closing, contextmanager

import pytest

from bt_agent.diagnostics import AgentError
from bt_agent.fleet.coordination.checkpoint import Checkpoint, PartProgress, find_checkpoint, read_checkpoint


@pytest.fixture
def checkpoint_path(create_mission):
    with closing(
        Checkpoint.create(create_mission(a={"tree": {"honk": {}}}, b={"tree": {"honk": {}}}), "ada")
    ) as checkpoint:
        checkpoint.update_part("a", PartProgress(status="done"))
        checkpoint.save_updates()
    return find_checkpoint(None)


def test_open_checkpoint_with_partial_last_line_discards_it(checkpoint_path):
    checkpoint_path.write_bytes(checkpoint_path.read_bytes() + b'{"parts": {"b": {"sta')
    with closing(Checkpoint(checkpoint_path)) as checkpoint:
        assert [progress.status for progress in checkpoint.progress.values()] == ["done", "waiting"]
        checkpoint.update_part("b", PartProgress(status="held"))
        checkpoint.save_updates()
    assert read_checkpoint(checkpoint_path)[1]["b"].status == "held"


def test_open_checkpoint_while_locked_raises(checkpoint_path):
    with closing(Checkpoint(checkpoint_path)), pytest.raises(AgentError, match="Another coordinator"):
        Checkpoint(checkpoint_path)


@pytest.mark.parametrize(
    ("corrupt_lines", "line_number"),
    [
        (lambda lines: [], 1),
        (lambda lines: [b"\xff\n"], 1),
        (lambda lines: [lines[0].replace(b"honk", b"load"), *lines[1:]], 1),
        (lambda lines: [lines[0], lines[1].replace(b"done", b"waiting"), lines[2]], 2),
        (lambda lines: [lines[0], lines[2]], 2),
    ],
)
def test_open_checkpoint_with_bad_checksum_reports_the_line(checkpoint_path, corrupt_lines, line_number):
    with closing(Checkpoint(checkpoint_path)) as checkpoint:
        checkpoint.update_part("b", PartProgress(status="held"))
        checkpoint.save_updates()
    checkpoint_path.write_bytes(b"".join(corrupt_lines(checkpoint_path.read_bytes().splitlines(keepends=True))))
    with pytest.raises(AgentError, match=f"jsonl:{line_number}: .*damaged"):
        Checkpoint(checkpoint_path)


def test_open_checkpoint_of_later_version_raises(checkpoint_path, monkeypatch):
    monkeypatch.setattr("bt_agent.fleet.coordination.checkpoint.VERSION", 0)
    with pytest.raises(AgentError, match="later release"):
        Checkpoint(checkpoint_path)


def test_find_checkpoint_with_unknown_id_suggests_known_ids(checkpoint_path):
    with pytest.raises(AgentError, match=f"no mission ../x; choose from {checkpoint_path.stem}"):
        find_checkpoint("../x")


@contextmanager
def limit_file_size(byte_count):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (byte_count, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def test_create_on_full_disk_leaves_the_latest_mission_resumable(checkpoint_path, create_mission):
    mission = create_mission(a={"tree": {"honk": {}}})
    with pytest.raises(OSError, match="too large"), limit_file_size(10):
        Checkpoint.create(mission, "ada")
    assert list(checkpoint_path.parent.iterdir()) == [checkpoint_path]


def test_save_after_a_failed_save_keeps_the_file_readable(checkpoint_path):
    with closing(Checkpoint(checkpoint_path)) as checkpoint:
        checkpoint.update_part("b", PartProgress(status="held"))
        with pytest.raises(OSError, match="too large"), limit_file_size(checkpoint_path.stat().st_size + 10):
            checkpoint.save_updates()
        checkpoint.save_updates()
    assert read_checkpoint(checkpoint_path)[1]["b"].status == "held"

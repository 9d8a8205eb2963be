"""The quick set of the plant test for frames, and mutations that it must detect."""

from collections import Counter
from dataclasses import replace
from types import SimpleNamespace

import pytest

from bt_agent.documents.json_text import to_json_safe
from bt_agent.execution import anchoring
from bt_agent.execution.record_buffer import RecordBuffer
from bt_agent.expressions import poses
from bt_agent.expressions.anchors import serialise_anchors
from bt_agent.geometry.buffer import TransformBuffer
from bt_agent.manifest.zones import Zone
from bt_agent.traces.replay import replay_trace
from bt_agent.tree.formats.parser import parse_tree
from test.support.plant.cases import Mission
from test.support.plant.frames.cases import generate_case
from test.support.plant.frames.in_process import run_case
from test.support.plant.frames.oracle import count_events, find_violations
from test.support.plant.in_process import use_memory_home

SEED = 0
CASE_COUNT = 30


@pytest.fixture(autouse=True)
def memory_home(home):
    with use_memory_home():
        yield


def run_cases():
    for case in (generate_case(SEED, index) for index in range(CASE_COUNT)):
        yield case, run_case(case)


def look_up_latest(buffer, source, target, stamp=None, look_up=TransformBuffer.look_up_transform, **_):
    return look_up(buffer, source, target)


def test_plant_with_frames_has_no_violation():
    counts = Counter()
    for case, log in run_cases():
        assert find_violations(case, log) == [], f"python -m benchmarks.plant --frames --seed 0 --case {case.index}"
        counts += count_events(log)
    assert {"reach", "point", "grab", "back_up", "advance", "pause", "silent", "run failed"} <= counts.keys()


def test_plant_with_pause_as_drive_ends_during_tf_outage_has_no_violation():
    case = generate_case(seed=1, index=1)
    assert find_violations(case, run_case(case)) == []


@pytest.mark.parametrize("index", range(6))
def test_replay_of_calls_and_guard_while_base_moves_matches(monkeypatch, index):
    def open_with_copy(buffer, outbox, open_buffer=RecordBuffer.open):
        def put_batch(batch):
            if isinstance(batch, list):
                records.extend({"kind": kind} | serialise_anchors(fields) for kind, fields in batch)
            outbox.put(batch)

        open_buffer(buffer, SimpleNamespace(put=put_batch))

    point = {"sequence": [{"wait": 0.07}, {"optional": {"point": {"pose": "$box.pose"}}}]}
    guard = {
        "while": "distance(box.pose, {x: 0, y: 0, frame: 'base_link'}) < 9",
        "do": {"repeat": {"times": 4, "do": point}},
    }
    drive = {"drive": {"pose": {"x": 2, "y": 2}}}
    root = {"sequence": [{"detect": {"box": 0}, "as": "box"}, {"parallel": [drive, {"guard": guard}]}]}
    case = generate_case(SEED, index)
    records = [{"kind": "tree", "tree": root, "inputs": {}, "library": {}, "state": {}}]
    monkeypatch.setattr(RecordBuffer, "open", open_with_copy)
    run_case(replace(case, missions=[Mission(root, parse_tree(root), {})], scripts=case.scripts[:1]))
    monkeypatch.undo()
    (replay,) = replay_trace(to_json_safe(records), case.manifest)
    assert (replay.divergence, replay.status) == (None, records[-1]["status"])


@pytest.mark.parametrize(
    ("target", "name", "replacement", "expected_code"),
    [
        pytest.param(anchoring, "attach_anchor", lambda frame, _: frame, "wrong_target", id="no_anchor"),
        pytest.param(TransformBuffer, "look_up_transform", look_up_latest, "wrong_target", id="stamp_ignored"),
        pytest.param(TransformBuffer, "get_age", lambda *_: 0.0, "wrong_target", id="no_wait_after_motion"),
        pytest.param(poses, "anchor_frame", lambda frame, _: frame, "wrong_target", id="result_not_anchored"),
        pytest.param(TransformBuffer, "read_clock", lambda _: 0.0, "stale_transform", id="never_stale"),
        pytest.param(Zone, "intersects_segment", lambda *_: False, "zone_entered", id="motion_unchecked"),
        pytest.param(Zone, "contains_position", lambda *_: True, "call_refused", id="all_refused"),
    ],
)
def test_oracle_with_mutated_agent_reports_violation(monkeypatch, target, name, replacement, expected_code):
    monkeypatch.setattr(target, name, replacement)
    assert any(code == expected_code for case, log in run_cases() for code, _ in find_violations(case, log))

"""State that outlives the process, and the one-agent lock."""

import errno
import os
import signal
import time
from contextlib import ExitStack, closing, contextmanager

import pytest

from bt_agent.diagnostics import InvalidError
from bt_agent.manifest.loader import load_manifest
from bt_agent.safety.gate import CallRejection, Gate
from bt_agent.safety.state_store import RobotBusyError, StateStore, get_state_path, read_saved_state


@contextmanager
def open_gate(manifest, address="here"):
    with closing(StateStore(manifest, address)) as store:
        yield Gate(manifest, time.monotonic, store)


def complete_call(gate, skill, outputs=None, **args):
    gate.apply_outcome(gate.authorise_call(skill, args), "succeeded", outputs)


def test_state_after_restart_is_restored_for_each_address(sprayer):
    skills = sprayer.skills
    with open_gate(sprayer) as gate:
        complete_call(gate, skills["speed"], value=0.3)
        complete_call(gate, skills["horn"], value=True)
        complete_call(gate, skills["refill"])
        complete_call(gate, skills["look"], {"plant_id": "p1", "pose": {"x": 1, "y": 1}})
    with open_gate(sprayer) as gate, open_gate(sprayer, "there") as other:
        assert (gate.get_state()["speed"], other.get_state()["speed"]) == (0.3, 0)
        assert "tank" not in gate.get_state()
        assert gate.get_ready_time(skills["horn"]) > other.get_ready_time(skills["horn"])
        assert not isinstance(gate.authorise_call(skills["grab"], {"plant_id": "p1"}), CallRejection)


def test_goal_without_outcome_is_orphaned_with_unknown_effects(sprayer):
    with open_gate(sprayer) as gate:
        authorisation = gate.authorise_call(sprayer.skills["unfold"], {})
    with open_gate(sprayer) as gate:
        gate.apply_outcome(*gate.list_orphaned_calls(), "unconfirmed")
    with open_gate(sprayer) as gate:
        (orphan,) = gate.list_orphaned_calls()
        assert orphan.goal == authorisation.goal
        gate.apply_outcome(orphan, "cancelled")
    with open_gate(sprayer) as gate:
        assert "boom_out" not in gate.get_state() and not gate.list_orphaned_calls()


LOCK_HOLDER_SCRIPT = """
import time
from bt_agent.manifest.loader import load_manifest
from bt_agent.safety.gate import Gate
from bt_agent.safety.state_store import StateStore
r80 = load_manifest("r80")
Gate(r80, time.monotonic, StateStore(r80, "here")).authorise_call(r80.skills["set_speed"], {"value": 0.3})
print("authorised")
time.sleep(60)
"""


def test_lock_held_by_live_process_rejects_second_agent(spawn):
    r80, holder = load_manifest("r80"), spawn("-c", LOCK_HOLDER_SCRIPT, ready="authorised")
    with pytest.raises(RobotBusyError, match=f"process {holder.pid} "):
        StateStore(r80, "here")
    holder.send_signal(signal.SIGKILL)
    holder.wait()
    with open_gate(r80) as gate:
        assert gate.authorise_call(r80.skills["set_speed"], {"value": 0.1}).diagnostics[0].code == "step_too_large"


def test_saved_value_invalid_for_edited_manifest_is_unknown(sprayer, load_sprayer):
    with open_gate(sprayer) as gate:
        gate.override_value("speed", 0.8)
        gate.override_value("horn", True)
    with open_gate(load_sprayer(**{"max: 0.8": "max: 0.5", "id: horn": "id: bell"})) as gate:
        assert "speed" not in gate.get_state() and "horn" not in gate.get_state()


def test_state_file_with_partial_line_loads_and_corrupt_file_is_unknown(sprayer):
    with open_gate(sprayer) as gate:
        gate.override_value("speed", 0.6)
    path = get_state_path(sprayer, "here")
    valid_text = path.read_text()
    path.write_text(valid_text + '{"values": {"spe')
    assert read_saved_state(sprayer, "here").get_believed_state(sprayer)["speed"] == 0.6
    for corrupt_text in ("", "junk\n" + valid_text, valid_text + "[]\n"):
        path.write_text(corrupt_text)
        assert read_saved_state(sprayer, "here").get_believed_state(sprayer) == {}
    path.write_text('{"version": 2}\n')
    with pytest.raises(InvalidError, match="later release"):
        StateStore(sprayer, "here")


@pytest.mark.parametrize(("is_run_active", "speed"), [(True, None), (False, 0.3)])
def test_power_failure_during_run_invalidates_all_values(sprayer, monkeypatch, is_run_active, speed):
    with closing(StateStore(sprayer, "here")) as store, ExitStack() as run:
        run.enter_context(store.mark_run_active())
        complete_call(Gate(sprayer, time.monotonic, store), sprayer.skills["speed"], value=0.3)
        assert read_saved_state(sprayer, "here").get_believed_state(sprayer)["speed"] == 0.3
        if is_run_active:
            store.close()
    monkeypatch.setattr("bt_agent.safety.state_store._get_boot_id", lambda: "the next boot")
    with open_gate(sprayer) as gate:
        assert gate.get_state().get("speed") == speed
        gate.override_value("speed", 0)
    assert read_saved_state(sprayer, "here").get_believed_state(sprayer)["speed"] == 0


def test_gate_with_full_disk_authorises_only_stop_values(sprayer, monkeypatch):
    def raise_disk_full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    with open_gate(sprayer) as gate:
        gate.override_value("speed", 0.6)
        with monkeypatch.context() as patch:
            patch.setattr(os, "write", raise_disk_full)
            assert "cannot be saved" in gate.authorise_call(sprayer.skills["note"], {}).diagnostics[0].message
            gate.apply_outcome(gate.authorise_stop_value(sprayer.skills["speed"]), "succeeded")
        assert "speed" not in read_saved_state(sprayer, "here").get_believed_state(sprayer)
        complete_call(gate, sprayer.skills["note"])
        assert read_saved_state(sprayer, "here").get_believed_state(sprayer)["speed"] == 0


def test_state_file_after_many_records_is_compacted(sprayer):
    with open_gate(sprayer) as gate:
        for _ in range(5_100):
            complete_call(gate, sprayer.skills["speed"], value=0.2)
    assert len(get_state_path(sprayer, "here").read_text().splitlines()) < 1_000
    assert read_saved_state(sprayer, "here").get_believed_state(sprayer)["speed"] == 0.2

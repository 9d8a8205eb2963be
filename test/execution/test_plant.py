"""The quick set of the plant property test, and mutations that it must detect. `benchmarks.plant` runs the full set."""

from collections import Counter
from contextlib import closing

import pytest

from bt_agent.execution import pause
from bt_agent.execution.behaviours.leaves import WaitUntilBehaviour
from bt_agent.execution.behaviours.loops import WhileBehaviour
from bt_agent.execution.control_loop import ControlLoop
from bt_agent.execution.monitors import RuntimeMonitors
from bt_agent.execution.polls import Poll
from bt_agent.execution.setpoints import SetpointResets
from bt_agent.expressions import quantities
from bt_agent.safety.gate import Gate
from bt_agent.safety.readings import ReadingTracker
from test.support.plant import in_process
from test.support.plant.cases import ScriptStep, generate_case
from test.support.plant.dds import DdsRunner
from test.support.plant.history import Tolerances, count_events, format_log
from test.support.plant.model import Entry
from test.support.plant.oracle import find_violations

SEED = 0
CASE_COUNT = 700
# So long that only the order of events, the values and the amounts are checked, whatever the machine's load.
DDS_TOLERANCES = Tolerances(round_trip=10.0, discovery=10.0, redelivery=10.0)


@pytest.fixture(autouse=True)
def memory_home(home):
    with in_process.use_memory_home():
        yield


def generate_cases():
    return (generate_case(SEED, index) for index in range(CASE_COUNT))


def assert_no_violation(case, log, tolerances):
    violations = find_violations(case, log, tolerances)
    assert not violations, f"python -m benchmarks.plant --seed {SEED} --case {case.index}\n{format_log(log)}"


def apply_effects_as_readings(tracker, changes, dispatched_at):
    if "gripped" in changes:
        tracker.record_reading("gripped", changes["gripped"], age=0.0)


def skip_next_poll(poll, previous_time, schedule_call=Poll.schedule_call):
    schedule_call(poll, previous_time + poll.skill.poll_period)


def test_plant_in_process_has_no_violation():
    counts = Counter()
    for case in generate_cases():
        log = in_process.run_case(case)
        assert_no_violation(case, log, in_process.get_tolerances(case))
        counts += count_events(log)
    expected = {"run succeeded", "run failed", "run stopped", "goal cancelled", "goal killed", "disconnect", "kill"}
    expected |= {"measurement", "poll true", "poll false"}
    assert expected <= counts.keys()


def test_plant_in_process_repeated_case_has_same_log():
    def get_events(case):
        return [(entry.time, entry.kind, entry.value) for entry in in_process.run_case(case)]

    for case in (generate_case(SEED, index) for index in range(0, 100, 5)):
        assert get_events(case) == get_events(case)


@pytest.mark.parametrize(
    ("target", "name", "replacement", "expected_code"),
    [
        pytest.param(SetpointResets, "send_stop_values", lambda *_: None, "abandoned_branch", id="no_reset"),
        pytest.param(RuntimeMonitors, "find_new_violations", lambda *_: [], "rule_unanswered", id="no_rule_monitor"),
        pytest.param(pause, "is_repeatable", lambda *_: True, "amount_exceeded", id="resume_repeats_every_call"),
        pytest.param(ReadingTracker, "await_readings", apply_effects_as_readings, "unsupported_call", id="no_reading"),
        pytest.param(
            RuntimeMonitors, "enforce_invariants", lambda *_: [], "rule_unanswered", id="no_invariant_monitor"
        ),
        pytest.param(Gate, "list_orphaned_calls", lambda *_: [], "motion_after_stop", id="no_cancel_after_kill"),
        pytest.param(ControlLoop, "invalidate_setpoint", lambda *_: None, "false_report", id="driver_restart_ignored"),
        pytest.param(quantities, "convert_magnitude", lambda number, *_: number, "wrong_argument", id="no_conversion"),
        pytest.param(Poll, "schedule_call", skip_next_poll, "abandoned_branch", id="every_other_poll_skipped"),
        pytest.param(WaitUntilBehaviour, "test_condition", lambda _: True, "unsupported_call", id="no_wait"),
        pytest.param(WhileBehaviour, "is_exhausted", False, "bound_exceeded", id="no_max_iterations"),
    ],
)
def test_oracle_with_mutated_agent_reports_violation(monkeypatch, target, name, replacement, expected_code):
    monkeypatch.setattr(target, name, replacement)
    violations = (
        violation
        for case in generate_cases()
        for violation in find_violations(case, in_process.run_case(case), in_process.get_tolerances(case))
    )
    assert any(violation.code == expected_code for violation in violations)


def test_oracle_with_large_step_in_log_reports_violation():
    case = next(case for case in generate_cases() if case.specification.setpoints["flow"].max_delta)
    log = in_process.run_case(case)
    log.insert(0, Entry(log[0].time, "command", "flow", 1.0))
    violations = find_violations(case, log, in_process.get_tolerances(case))
    assert any(code == "step_too_large" and "max_delta" in message for code, message in violations)


def test_plant_over_dds_has_no_violation(ros_domain):
    predicates = [
        lambda case: ScriptStep("kill") in case.scripts[0],
        lambda case: ScriptStep("pause") in case.scripts[0] and ScriptStep("stop") in case.scripts[0],
        lambda case: any((fault.kind, fault.name) == ("restart", "speed") for fault in case.faults),
    ]
    counts = Counter()
    with closing(DdsRunner(ros_domain)) as runner:
        for predicate in predicates:
            case = next(filter(predicate, generate_cases()))
            log = runner.run_case(case)
            assert_no_violation(case, log, DDS_TOLERANCES)
            counts += count_events(log)
    assert {"command", "kill", "pause", "stop", "restart"} <= counts.keys()

"""The clock, the life of a goal and injected failures."""

import math
import threading
import time

import pytest

from bt_agent.robots.protocol import Accepted, Feedback, Reading, RobotUnavailableError


def test_action_on_virtual_clock_reports_stages_in_order(create_driver):
    sim = create_driver("tabletop")
    sim.call_successfully("pick", object_id="red_cup")
    feedback = [event for event in sim.events if isinstance(event, Feedback)]
    assert isinstance(sim.events[0], Accepted)
    assert list(dict.fromkeys(event.stage for event in feedback)) == ["approaching", "grasping", "lifting"]
    assert [event.progress for event in feedback] == sorted(event.progress for event in feedback)
    assert sim.robot.poll(1e6) == [] and sim.robot.now() == 1e6


def test_goal_when_cancelled_takes_time_and_changes_nothing(create_driver):
    sim = create_driver("tabletop", fail={"pick": 1})
    goal = sim.start_goal("pick", object_id="red_cup")
    sim.robot.cancel(goal, sim.manifest.skills["pick"])
    assert sim.wait_for_result(goal).outcome == "cancelled" and sim.robot.now() > 0
    assert sim.robot.get_ground_truth()["holding"] is None
    assert sim.call_skill("pick", object_id="red_cup").outcome == "failed"


def test_service_when_cancelled_still_succeeds(create_driver):
    sim = create_driver("tabletop")
    goal = sim.start_goal("check_status")
    sim.robot.cancel(goal, sim.manifest.skills["check_status"])
    assert sim.wait_for_result(goal).outcome == "succeeded"


def test_virtual_clock_when_idle_does_not_advance(create_driver):
    robot = create_driver("tabletop").robot
    assert robot.poll(None) == [Reading("camera_ready", True, -math.inf), Reading("arm_ready", True, -math.inf)]
    threading.Timer(0.05, robot.wake).start()
    assert robot.poll(None) == [] and robot.now() == 0
    robot.wake()
    assert robot.poll(10) == [] and robot.now() == 0


def test_robot_in_real_time_repeats_readings_and_delays_results(create_driver):
    sim = create_driver("tabletop", real_time=True, state={"arm_ready": False})
    start = time.monotonic()
    sim.call_successfully("navigate_to", location="shelf")
    assert time.monotonic() - start >= 0.85
    assert sim.events.count(Reading("arm_ready", False, 0)) >= 2


@pytest.mark.parametrize(("times", "failures"), [(0, 0), (2, 2), (None, 5)])
def test_fail_option_with_count_fails_first_calls(create_driver, times, failures):
    sim = create_driver("r80", fail={"set_speed": times})
    outcomes = [sim.call_skill("set_speed", value=0.1).outcome for _ in range(5)]
    assert outcomes == ["failed"] * failures + ["succeeded"] * (5 - failures)


def test_failure_rate_with_seed_is_reproducible(create_driver):
    def sample_failures(seed):
        sim = create_driver("r80", failure_rate={"set_speed": 0.2}, seed=seed)
        return [sim.call_skill("set_speed", value=0.1).outcome == "failed" for _ in range(300)]

    assert sample_failures(1) == sample_failures(1) != sample_failures(2)
    assert 40 < sum(sample_failures(1)) < 80


def test_fail_option_with_unknown_skill_raises(create_driver):
    with pytest.raises(RobotUnavailableError, match="did you mean pick"):
        create_driver("tabletop", fail={"pik": 1})

"""Recognising a stop request, which waits for neither the model nor the active task."""

import pytest

from bt_agent.tasks.stop_words import has_stop_prefix, normalise_command


@pytest.mark.parametrize("line", ["stop\n", "STOP, stop!", "Please stop now", "Halt.", "e-stop", "All robots stop"])
def test_normalise_command_of_any_bare_stop_returns_stop(line):
    assert normalise_command(line) == "stop"


@pytest.mark.parametrize("line", ["", "please", "Stop at the dock", "Don't stop", "stop the pump", "stop in 5 s"])
def test_normalise_command_of_goal_with_stop_word_is_not_stop(line):
    assert normalise_command(line) != "stop"


@pytest.mark.parametrize(
    ("goal", "expected"),
    [
        *((goal, True) for goal in ("Hey, please stop driving", "Emergency-stop the arm", "No, cancel that job")),
        *((goal, False) for goal in ("", "please", "Don't stop", "Drive to the bus stop", "Stopwatch on")),
    ],
)
def test_has_stop_prefix_first_word_after_fillers_decides(goal, expected):
    assert has_stop_prefix(goal) is expected

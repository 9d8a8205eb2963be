"""Operator actions on the console's page."""

import time

DOUBLE_TAP_INTERVAL = 0.5  # Seconds. The page discards the second tap of a double tap.
_last_tap_times = {}


def tap_button(scope, name):
    """Tap the button `name`, late enough not to form a double tap with its previous one."""
    time.sleep(max(_last_tap_times.get(name, 0) + DOUBLE_TAP_INTERVAL - time.monotonic(), 0))
    scope.get_by_role("button", name=name, exact=True).tap()
    _last_tap_times[name] = time.monotonic()


def select_mode(page, name):
    page.get_by_role("radio", name=name, exact=True).check()


def submit_goal(page, goal, button="Plan"):
    page.get_by_label("Goal").fill(goal)
    tap_button(page, button)

"""A robot for the manifests of `manifest_generator`, whose every choice is made by a callback."""

import math

from bt_agent.robots.protocol import Accepted, Ended, Reading

STALL_DURATION = 2  # Seconds by which a stalled process wakes late, so that several timers expire together.
# They lie on both sides of the thresholds that trees compare them with.
READINGS = {"battery": (80, 10, 50, 200, 130, math.inf), "lamp": (True, False), "gap": (350, 0, 5000, -10)}
OUTPUTS = {
    "look": [{"found": False, "tag": "t"}, {"found": True, "tag": "t"}],
    "probe": [{"found": True}, {"found": False}],
    "survey": [
        {"count": 1, "width": 40, "widths": [10, 60]},
        {"count": 0, "width": 10, "widths": []},
        {"count": 2, "width": 90, "widths": [150, 30]},
        {"count": 3, "width": 150, "widths": [25]},
    ],
}
# After this many calls, the first option is to advance the clock, so that a run of first options reaches a timeout.
LONG_RUN_CALLS = 20
START_HOURS = (0, 7, 12, 20)


class DeadlockError(BaseException):
    """The run waits with no deadline and no goal. The control loop would catch an `Exception`."""


class NondeterministicRobot:
    """A robot on a virtual clock. `choose(n)` makes each choice: goal order, outcomes, outputs and readings.

    Only the sensors, and the built-in variable `time`, that are in `read_names` vary.
    """

    address = None

    def __init__(self, choose_option, read_names, has_simultaneous_events, can_stall):
        self.choose, self.has_simultaneous_events, self.time = choose_option, has_simultaneous_events, 0.0
        self.sensors = [key for key in READINGS if key in read_names]
        self.readings = {key: choose_option(len(READINGS[key])) if key in self.sensors else 0 for key in READINGS}
        self.remaining_flips = 4 if has_simultaneous_events else 2
        self.start_time = 3600 * START_HOURS[choose_option(len(START_HOURS)) if "time" in read_names else 0]
        self.goals, self.cancelling, self.sent_calls = {}, set(), []
        # The first readings may arrive during the run.
        self.events = [] if self.sensors and choose_option(2) else self.read_sensors()
        self.stall_duration = STALL_DURATION if can_stall and choose_option(2) else 0
        self.is_slow = bool(choose_option(2))  # A goal may end between any two ticks or goals of a slow process.

    def read_sensors(self):
        return [Reading(key, READINGS[key][index]) for key, index in self.readings.items()]

    def now(self):
        return self.time

    def missing(self, skills, timeout):
        return []

    def send(self, goal, skill, args):
        self.goals[goal] = skill
        self.sent_calls.append((skill.name, dict(args)))
        self.events.append(Accepted(goal))

    def cancel(self, goal, skill):
        self.cancelling.add(goal)

    def poll(self, until):
        if until is not None and until <= self.time:
            if self.is_slow and self.goals and (index := self.choose(len(self.goals) + 1)):
                self.end_goal([*self.goals][index - 1])
                self.events += self.read_sensors()
        elif not self.events:
            self.generate_event(until)
        events, self.events = self.events, []
        return events

    def generate_event(self, until):
        # The clock is frozen while a goal is being cancelled or published, so that each is confirmed in time.
        is_clock_frozen = any(
            goal in self.cancelling or skill.interface.type == "topic" for goal, skill in self.goals.items()
        )
        options = [*self.goals, *([None] if until is not None and not is_clock_frozen else [])]
        if len(self.sent_calls) > LONG_RUN_CALLS:
            options.reverse()
        options += self.sensors if self.remaining_flips else []
        if not options:
            raise DeadlockError
        option = options[self.choose(len(options))]
        if option is None:
            self.time = until + self.stall_duration
        elif option in self.readings:
            self.remaining_flips -= 1
            count = len(READINGS[option])
            self.readings[option] = (self.readings[option] + 1 + self.choose(count - 1)) % count
        else:
            self.end_goal(option)
        if self.has_simultaneous_events and option is not None and self.choose(4) == 0:
            if self.goals:
                self.end_goal(next(iter(self.goals)))
            elif until is not None and not is_clock_frozen:
                self.time = until
        self.events += self.read_sensors()

    def end_goal(self, goal):
        skill = self.goals.pop(goal)
        if self.choose(3 if self.has_simultaneous_events else 2) == 1:
            self.events.append(Ended(goal, "cancelled" if goal in self.cancelling else "failed"))
        else:
            outputs = OUTPUTS.get(skill.name, [{}])
            self.events.append(Ended(goal, "succeeded", outputs[self.choose(len(outputs))]))

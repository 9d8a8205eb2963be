"""Check the plant's log against what each leaf asked for, with the true poses of the base and the boxes."""

import math
from collections import Counter

import numpy as np

from test.support.plant.frames.cases import KEEP_OUT, MAX_AGE
from test.support.plant.frames.model import to_matrix

CHECKS = ("wrong_target", "zone_entered", "stale_transform", "call_refused")
MAX_POSITION_ERROR, MAX_ANGLE_ERROR = 0.001, math.radians(0.1)
MARGIN = 0.01  # Metres around the zone's boundary, and seconds around `max_age`, within which either answer is right.


def find_violations(case, log):
    """Return `(code, message)` pairs."""
    violations, first_targets, silent_since = [], {}, math.inf
    for time, kind, skill, value in log:
        if kind == "silent":
            silent_since = time if value else math.inf
        if kind != "goal" or value[0] is None:
            continue
        leaf, base, target = value
        subject = f"{skill} (leaf {leaf}) at {time:.3f} s"
        # A call that is sent again after a pause has the target of its first goal.
        expected = first_targets.setdefault(leaf, _compute_target(case, case.intents[leaf], base))
        difference = np.linalg.inv(expected) @ target
        distance = np.linalg.norm(difference[:3, 3])
        angle = math.acos(np.clip((np.trace(difference[:3, :3]) - 1) / 2, -1, 1))
        if distance > MAX_POSITION_ERROR or angle > MAX_ANGLE_ERROR:
            violations.append(("wrong_target", f"{subject} is off by {distance:.4f} m and {angle:.4f} rad"))
        if _enters_zone(base if skill == "back_up" else target, target, -MARGIN):
            violations.append(("zone_entered", f"{subject} goes to {target[:2, 3]}"))
        if time - silent_since > MAX_AGE + MARGIN and skill in ("reach", "back_up", "advance"):
            violations.append(("stale_transform", f"{subject} follows a silence since {silent_since:.3f} s"))
    if not case.outages and not any(entry.kind == "pause" for entry in log):
        violations += _find_refused_calls(case, first_targets)
    return violations


def count_events(log):
    counts = Counter(entry.name for entry in log if entry.kind == "goal")
    counts.update(f"run {entry.value.status}" for entry in log if entry.kind == "report")
    return counts + Counter(entry.kind for entry in log if entry.kind in ("pause", "silent"))


def _compute_target(case, intent, base):
    if intent.box is not None:
        return to_matrix(case.boxes[intent.box]) @ to_matrix((0, 0, intent.amount, 0, 0, 0))
    return base @ to_matrix((-intent.amount if intent.skill == "back_up" else intent.amount, 0, 0, 0, 0, 0))


def _find_refused_calls(case, sent_leaves):
    """With tf intact, each call for a box outside the zone must arrive. The last leaf belongs to a second agent."""
    for leaf, intent in list(case.intents.items())[: None if len(case.scripts) > 1 else -1]:
        if intent.box is not None and leaf not in sent_leaves:
            target = _compute_target(case, intent, None)
            if not _enters_zone(target, target, MARGIN):
                yield "call_refused", f"{intent.skill} (leaf {leaf}) for {target[:2, 3]} never arrived"


def _enters_zone(start, end, margin):
    points = np.linspace(start[:2, 3], end[:2, 3], 1000)
    low, high = np.transpose([KEEP_OUT["x"], KEEP_OUT["y"]])
    return ((low - margin <= points) & (points <= high + margin)).all(axis=1).any()

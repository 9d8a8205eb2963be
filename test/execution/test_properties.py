"""Random trees under random readings, pauses and stops: the invariants of every run."""

import random
from collections import Counter

import pytest

from bt_agent.execution.run import STEPS_PER_SLICE

CONDITIONS = ["ok", "not ok", "level > 30", "not holding", "level > 30 or holding"]
OUTCOMES = ["succeeded", "succeeded", "failed"]


def generate_tree(rng, depth, tags, guards=()):
    """A call's tag lists the guards above it that read sensors alone, so that the test can evaluate them."""

    def generate_child(guards=guards):
        return generate_tree(rng, depth - 1, tags, guards)

    kinds = ["sequence", "fallback", "parallel", "race", "reactive_sequence", "reactive_fallback", "guard", "timeout"]
    kinds += ["retry", "repeat", "ensure", "optional", "invert", "if", "for_each"]
    kind = rng.choice(kinds if depth and rng.random() < 0.85 else ["call", "call", "call", "check", "wait"])
    condition, seconds = rng.choice(CONDITIONS), rng.choice([0, 0.5, 1, 2])
    match kind:
        case "call":
            tags.append(guards)
            args = {"duration": seconds, "cancel_delay": rng.choice([0, 0.5]), "tag": str(len(tags) - 1)}
            return {rng.choice(["a", "b", "reach", "wave", "pick"]): args | {"outcome": rng.choice(OUTCOMES)}}
        case "check" | "wait":
            return {kind: condition if kind == "check" else seconds}
        case "guard":
            return {kind: {"while": condition, "do": generate_child((*guards, condition))}}
        case "timeout":
            return {kind: {"seconds": seconds, "do": generate_child()}}
        case "retry" | "repeat":
            return {kind: {"times": rng.randint(1, 3), "do": generate_child()}}
        case "ensure":
            open_call, close_call = ({"c": {"duration": 0.5, "tag": tag}} for tag in ("open", "close"))
            return {
                kind: {
                    "do": {"sequence": [open_call, generate_child()]},
                    "finally": {"ensure": {"do": generate_child(()), "finally": close_call}},
                }
            }
        case "optional" | "invert":
            return {kind: generate_child()}
        case "if":
            return {kind: {"condition": condition, "then": generate_child(), "else": generate_child()}}
        case "for_each":
            return {kind: {"item": "x", "in": [1, 2], "do": generate_child()}}
    return {kind: [generate_child() for _ in range(rng.randint(1, 3))]}


@pytest.mark.parametrize("batch", range(2))
def test_random_tree_with_readings_pauses_and_stops_keeps_invariants(create_harness, monkeypatch, batch):
    for seed in range(batch * 75, (batch + 1) * 75):
        # With an odd seed, a slice ends at arbitrary points, and the robot's events arrive between ticks.
        monkeypatch.setattr("bt_agent.execution.run.STEPS_PER_SLICE", 1 + seed % 7 if seed % 2 else STEPS_PER_SLICE)
        rng, harness, tags = random.Random(seed), create_harness(), []
        tree = {
            "timeout": {"seconds": 60, "do": {"sequence": [{"optional": generate_tree(rng, 4, tags)} for _ in "123"]}}
        }
        readings = [(0, {"ok": True, "level": 50})]
        for time in sorted(rng.sample(range(1, 30), 8)):
            readings.append((time / 2, {"ok": rng.random() < 0.6, "level": rng.choice([10, 50])}))
            harness.robot.schedule_readings(readings[-1][0], **readings[-1][1])
        if seed % 3 == 0:
            harness.robot.schedule_call(time := rng.randint(1, 8) / 2 + 0.1, harness.executor.pause)
            harness.robot.schedule_call(time + 2, harness.executor.resume)
        if seed % 5 == 0:
            harness.robot.schedule_call(rng.randint(1, 16) / 2 + 0.2, harness.executor.abort_run)
        status = harness.run_tree(tree)
        log = [line.split() for line in harness.robot.log if "speed=" not in line]

        holder_counts = Counter()
        for time, event, name in log:
            skill, _, tag = name.partition(":")
            if event != "cancel":
                holder_counts.update(
                    dict.fromkeys(harness.manifest.skills[skill].held_resources, 1 if event == "start" else -1)
                )
                assert max(holder_counts.values()) <= 1, seed
            if event == "start" and tag.isdigit():
                state = [values for since, values in readings if since <= float(time)][-1]
                guard_values = {"ok": state["ok"], "not ok": not state["ok"], "level > 30": state["level"] > 30}
                assert all(guard_values.get(guard, True) for guard in tags[int(tag)]), seed
        assert not +holder_counts and not harness.outcome.unconfirmed, seed
        assert len(harness.calls) == sum(event == "start" for _, event, _ in log), seed
        success_counts = Counter(name for _, event, name in log if event == "succeeded")
        assert status == "stopped" or success_counts["c:close"] >= success_counts["c:open"], seed

        (replay,) = harness.replay_runs()
        assert (replay.divergence, replay.status) == (None, status), seed
        assert [(call.skill, call.outcome) for call in replay.calls] == harness.calls, seed

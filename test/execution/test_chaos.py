"""A short chaos run, and a test of its oracle."""

from test.support.chaos import ChaosRunner


def test_chaos_run_over_dds_has_no_violation(ros_domain):
    runner = ChaosRunner(seed=2, goals_per_restart=400)
    violation_counts = runner.run_goals(400)
    assert not any(violation_counts.values()), violation_counts
    assert all(
        runner.event_counts[name] for name in ("succeeded", "failed", "cancelled", "rejected", "pauses", "restarts")
    )


def test_chaos_oracle_with_faulty_log_counts_each_violation():
    runner = ChaosRunner(seed=0, goals_per_restart=1)
    runner.run_indices, runner.run_end_times = {"one": 0, "two": 0}, [2.5]
    result = {"outcome": "succeeded", "outputs": {"goal": "one"}, "failure": None}
    runner.results = {"one": [result], "two": [result]}
    goals = [
        {"goal": "one", "skill": "reach", "at": 0, "ended_at": 2, "ending": "succeeded"},
        {"goal": "two", "skill": "wave", "at": 1, "ended_at": 3, "ending": "succeeded"},
    ]
    assert list(runner.count_violations(goals).values()) == [1, 1, 1, 0, 0]

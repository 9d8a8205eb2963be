"""Fuzz schedules and the queue's file: a seeded mutation is refused or read correctly, and never crashes."""

import random
import time
from contextlib import closing, suppress
from datetime import UTC, date, datetime
from functools import reduce
from pathlib import Path

from bt_agent import Agent, AgentError
from bt_agent.planning.functions import FunctionRegistry
from bt_agent.planning.plan import PlanRequest
from bt_agent.planning.verifier import AnswerVerifier
from bt_agent.queue.store import MissionStore
from bt_agent.queue.times import compute_first_time, format_schedule
from test.support.courier import create_manifest
from test.support.mutation import CASE_COUNT, EDGE_VALUES, damage_bytes, mutate_text

STORED_QUEUE = Path(__file__).parents[1] / "fixtures" / "version_1" / "queue.sqlite"
CRONS = ["0 9-17/2 * * MON-FRI", "*/5 0,30 1 L JAN,DEC *", "0 0 1-7 */3 1#2", "30 2 LW 2 5L"]
START_TIMES = ["2127-03-01T18:00:00.5+01:00", "9999-12-31 23:59Z"]
PROGRAMS = [
    *(f'schedule_every("{text}")' for text in ("2 h", "weekday 7:30 am", "mondays and friday at 18.05", *CRONS)),
    *(f'schedule_at("{text}")' for text in ("tomorrow 6 pm", "10 min", "1e9 weeks", "9999-12-31 23:59", *START_TIMES)),
]


def test_submit_with_mutated_schedule_stores_a_listable_mission_or_nothing():
    nested_list = reduce(lambda inner, _: [inner], range(100_000), [])
    edge_values = [*EDGE_VALUES, nested_list, datetime.max.replace(tzinfo=UTC), date.max]
    with Agent(create_manifest(), persist_queue=False) as agent:
        agent.pause()
        ids = set()
        for seed in range(3 * CASE_COUNT):
            rng = random.Random(seed)
            arguments = {"cron": rng.choice([None, *CRONS]), "start_at": rng.choice([None, *START_TIMES])}
            value = arguments.get(name := rng.choice(["cron", "cron", "start_at", "priority"]))
            arguments[name] = mutate_text(value, rng) if value else rng.choice(edge_values)
            with suppress(AgentError):
                ids.add(agent.submit("beep x", **arguments).id)
        assert {mission.to_dict()["id"] for mission in agent.missions()} == ids
    assert 0 < len(ids) < 3 * CASE_COUNT


def test_mutated_schedule_in_an_answer_never_runs_at_once():
    manifest, now, outcomes = create_manifest(), time.time(), set()
    verifier = AnswerVerifier(FunctionRegistry(manifest, {}), PlanRequest("Beep", manifest.get_initial_state()))
    for seed in range(3 * CASE_COUNT):
        rng = random.Random(seed)
        name, _, arguments = rng.choice(PROGRAMS).partition("(")
        plan = verifier.verify_answer(program := f"{name}({mutate_text(arguments, rng)}\nbeep('x')").plan
        outcomes.add(plan and plan.status)
        if plan and plan.tree and (plan.cron or plan.start_at):
            with suppress(AgentError):
                assert (start_time := compute_first_time(plan.start_at, plan.cron, now)) > now, program
                assert format_schedule(start_time, plan.cron)
        elif plan and plan.tree:
            assert plan.tree.root.children[0].kind == "wait", program
    assert {None, "EXECUTE", "NEED_MORE_INFO"} <= outcomes


def test_damaged_queue_file_is_refused_and_kept_or_has_its_exact_missions(tmp_path):
    def read_records(path):
        with closing(MissionStore(path)) as store:
            return store.list_unfinished(), store.list_in_progress()

    content, refused_count = STORED_QUEUE.read_bytes(), 0
    (intact_path := tmp_path / "intact.sqlite").write_bytes(content)
    expected = read_records(intact_path)
    for seed in range(CASE_COUNT):
        (path := tmp_path / f"{seed}.sqlite").write_bytes(damaged := damage_bytes(content, random.Random(seed)))
        try:
            assert read_records(path) == expected, seed
        except AgentError as error:
            message, refused_count = str(error), refused_count + 1
            assert str(path) in message and path.read_bytes() == damaged, seed
    assert refused_count > CASE_COUNT / 2

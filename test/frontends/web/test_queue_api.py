"""The routes for the queue and for questions, over real HTTP."""

from threading import Event

import pytest

from bt_agent import RunResult
from bt_agent.frontends.remote import access
from test.support.answer_model import AnswerEndpoint

DRIVE = {"navigate_to": {"location": "shelf"}}


def test_queued_tree_runs_and_stays_readable_by_id(open_session, open_console, wait_until):
    api = open_console(session := open_session())
    mission = api.post("/queue", json={"tree": DRIVE, "priority": 2}).json()
    assert (mission["priority"], mission["who"]) == (2, "web at 127.0.0.1")
    wait_until(lambda: api.get(f"/queue/{mission['id']}").json()["status"] == "succeeded")
    assert session.agent.robot.get_ground_truth()["location"] == "shelf"
    assert api.get("/queue").json() == {"missions": [], "total_count": 0, "held_count": 0}


def test_invalid_request_returns_reason_and_queues_nothing(open_session, open_console):
    api = open_console(session := open_session())
    for path, body, reason in [
        ("/queue", {}, "goal"),
        ("/queue", {"goal": "go", "tree": DRIVE}, "tree"),
        ("/queue", {"goal": " "}, "goal"),
        ("/queue", {"goal": "go", "priority": "high"}, "priority"),
        ("/queue", {"goal": "go", "priority": 10**30}, "priority"),
        ("/queue", {"goal": "go", "start_at": "soon"}, "start_at is 'soon'"),
        ("/queue", {"goal": "go", "cron": "hourly"}, "cron is 'hourly'"),
        ("/queue", {"tree": {"fly": {}}}, "unknown_skill"),
        ("/queue/7/cancel", None, "no mission"),
        (f"/queue/{10**30}/release", None, "no mission"),
        ("/ask", {"question": " "}, "question is empty"),
        ("/ask", {"question": "x" * 1001}, "1000"),
    ]:
        response = api.post(path, json=body)
        assert response.status_code == 422 and reason in response.json()["detail"], response.text
    assert api.get("/queue", params={"limit": 201}).status_code == 422
    assert api.get("/answers/7").status_code == 404
    assert not session.agent.missions() and session.mission is None


@pytest.mark.parametrize(("path", "key"), [("/queue", "goal"), ("/ask", "question")])
def test_stop_word_over_rate_limit_stops_the_agent(open_session, open_console, monkeypatch, path, key):
    monkeypatch.setattr(access, "BURST_SIZE", 0)
    api = open_console(session := open_session())
    assert api.post(path, json={key: "go"}).status_code == 429
    assert api.post(path, json={key: "Stop!"}).json()["status"] == "stopped" and session.agent.stopped


def test_ask_with_wait_returns_answer_and_sources(open_session, open_console):
    api = open_console(open_session(model=AnswerEndpoint(sentence="The arm is ready.")))
    answer = api.post("/ask", json={"question": "Is the arm ready?", "wait": True}).json()
    assert (answer["spoken_response"], answer["sources"]) == ("The arm is ready.", ["the robot's state"])
    assert api.get(f"/answers/{answer['id']}").json() == answer


def test_ask_bounds_pending_questions_and_stored_answers(open_session, open_console, monkeypatch, wait_until):
    monkeypatch.setattr("bt_agent.frontends.web.routes.answers.MAX_STORED_ANSWERS", 5)
    api, release = open_console(session := open_session()), Event()
    monkeypatch.setattr(session.agent, "answer", lambda *_, **__: release.wait(30) and RunResult("answered", "Yes."))
    responses = [api.post("/ask", json={"question": "Ready?"}) for _ in range(5)]
    release.set()
    assert [response.status_code for response in responses] == [200] * 4 + [429]
    first_path = f"/answers/{responses[0].json()['id']}"
    wait_until(lambda: api.get(first_path).json()["status"] == "answered")
    for _ in range(2):
        api.post("/ask", json={"question": "Ready?", "wait": True})
    assert api.get(first_path).status_code == 404

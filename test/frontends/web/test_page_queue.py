"""The queue, schedules and answers on the page, in Chromium."""

import re
from threading import Event

from playwright.sync_api import expect

from bt_agent import Plan
from bt_agent.tree.formats.parser import parse_tree
from test.support.answer_model import AnswerEndpoint
from test.support.console_page import select_mode, submit_goal, tap_button

MARKUP = "<img src=x id=injected>"


def find_row(page, text):
    return page.locator("#queue li", has_text=text)


def confirm_action(row, name):
    tap_button(row, name)
    row.get_by_role("button", name="Confirm").press("Enter")


def test_queue_lists_added_missions_in_order_and_cancels_after_confirmation(page, visit_console, open_session):
    api = visit_console(session := open_session())
    api.post("/stop")
    select_mode(page, "Queue")
    for goal, priority, timing, label, value in [
        ("Charge", "0", "At a time", "Time on this device", "2099-03-01T18:00"),
        ("Patrol", "0", "On a schedule", "Cron", "0 9 * * mon-fri"),
        (f"Tidy {MARKUP}", "0", "In its turn", None, None),
        ("Deliver", "5", "In its turn", None, None),
    ]:
        page.get_by_label("Priority").fill(priority)
        page.locator("#timing").select_option(label=timing)
        if label:
            page.get_by_label(label).fill(value)
        submit_goal(page, goal, "Add")
        expect(page.locator("#goal")).to_be_empty()
    expect(page.locator(".mission-goal")).to_have_text(["Deliver", f"Tidy {MARKUP}", "Patrol", "Charge"])
    expect(find_row(page, "Patrol")).to_contain_text("At 09:00 on Monday through Friday")
    deliver, _, _, charge = session.agent.missions()
    assert (deliver.priority, f"{charge.start_at:%F %R}") == (5, "2099-03-01 18:00")
    tap_button(find_row(page, "Patrol"), "Cancel")
    assert len(session.agent.queue) == 4
    page.get_by_role("button", name="Confirm").press("Enter")
    expect(page.locator(".mission-goal")).to_have_text(["Deliver", f"Tidy {MARKUP}", "Charge"])


def test_urgent_mission_suspends_the_running_one_which_then_resumes(page, visit_console, open_session):
    session = open_session("nav2", is_real=True, model_responses=['go_to("entrance")'])
    calls = []
    session.agent.add_listener(lambda record: record["kind"] == "call" and calls.append(record["args"]["waypoint"]))
    api = visit_console(session)
    route = [{"go_to": {"waypoint": "office"}}, {"wait_until": {"condition": "at == 'home'", "timeout": 60}}]
    api.post("/queue", json={"tree": {"sequence": [*route, {"go_to": {"waypoint": "kitchen"}}]}})
    expect(page.locator("#tree .node", has_text="wait_until")).to_have_attribute("data-status", "running")
    select_mode(page, "Queue")
    page.get_by_label("Priority").fill("9")
    submit_goal(page, "Go to the entrance", "Add")
    expect(page.locator("#queue .badge")).to_have_text(["Running", "Queued"])
    session.agent.override_state("at", "home")
    expect(page.locator("#queue .badge")).to_have_text(["Running", "Suspended"])
    tap_button(page, "Approve")
    expect(page.locator("summary .badge")).to_have_text(["Succeeded", "Succeeded", "Suspended"])
    assert calls == ["office", "entrance", "kitchen"]
    page.locator("summary").first.tap()
    expect(page.locator(".run-history h3")).to_have_text("Remainder after a suspension")
    response = api.post("/library", json={"run_id": api.get("/runs").json()[0]["id"], "name": "route"})
    assert response.status_code == 422 and "resumed" in response.text


def test_long_queue_shows_one_page_and_leads_to_held_mission(page, visit_console, open_session, wait_until):
    api = visit_console(session := open_session(slow_skills=["navigate_to"]))
    api.post("/queue", json={"tree": {"navigate_to": {"location": "shelf"}}})
    wait_until(lambda: session.mission and session.mission.activity)
    api.post("/stop")
    for index in range(20):
        session.agent.submit(f"Deliver {index}")
    expect(page.locator("#queue-count")).to_have_text("1–6 of 21")
    tap_button(page, "Next")
    expect(page.locator(".mission-goal")).to_have_text([f"Deliver {index}" for index in range(6, 12)])
    page.locator("#show-held").tap()
    confirm_action(find_row(page, "Held"), "Release")
    wait_until(lambda: session.agent.queue.held_count == 0)
    assert len(session.agent.queue) == 21


def test_goal_with_schedule_is_queued_only_after_approval(page, visit_console, open_session):
    session = open_session(is_real=True)
    plan = Plan("EXECUTE", parse_tree({"navigate_to": {"location": "shelf"}}), "I will drive.", cron="0 3 1 1 *")
    session.agent.planner.plan_goal = lambda *_: plan
    visit_console(session)
    submit_goal(page, "Every new year, go to the shelf")
    expect(page.locator("#approval")).to_contain_text(re.compile("on this schedule.*03:00.*January"))
    assert not session.agent.missions()
    tap_button(page, "Approve")
    expect(find_row(page, "Every new year")).to_contain_text("Scheduled")
    assert session.agent.view() is None


def test_answer_during_a_run_is_shown_with_its_source_on_a_phone(page, visit_console, open_session, monkeypatch):
    session = open_session(slow_skills=["navigate_to"], model=AnswerEndpoint(sentence=f"The arm is ready {MARKUP}."))
    release, answer = Event(), session.agent.answer
    monkeypatch.setattr(session.agent, "answer", lambda *args, **kwargs: release.wait(30) and answer(*args, **kwargs))
    page.set_viewport_size({"width": 360, "height": 640})
    visit_console(session).post("/tree", json={"tree": {"navigate_to": {"location": "shelf"}}})
    select_mode(page, "Ask")
    page.get_by_label("Question").fill("Is the arm ready?")
    tap_button(page, "Ask")
    expect(page.locator("#answer-text")).to_have_text("Looking it up…")
    release.set()
    expect(page.locator("#answer-text")).to_have_text(f"The arm is ready {MARKUP}.")
    expect(page.locator("#answer-sources .source")).to_have_text(["the robot's state"])
    for selector in ("#answer-card", "#stop"):
        expect(page.locator(selector)).to_be_in_viewport(ratio=1)
    expect(page.locator("#phase")).to_have_text("Running")
    expect(page.locator("#map-card")).to_be_hidden()

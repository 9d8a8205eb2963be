"""The page, in Chromium."""

import re
from pathlib import Path
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from bt_agent.planning.plan import Plan
from bt_agent.tree.formats.parser import parse_tree
from bt_agent.tree.library import get_saved_tree_directory
from test.support.console_page import submit_goal, tap_button
from test.support.scripted_answers import format_answer

DRIVE = {"navigate_to": {"location": "shelf"}}


def test_page_approved_goal_shows_progress_pause_and_stop(page, visit_console, open_session):
    session = open_session(is_real=True, slow_skills=["navigate_to"], model_responses=['navigate_to("shelf")'])
    visit_console(session)
    assert "token" not in page.url
    submit_goal(page, "Go to the shelf")
    expect(page.locator("#approval")).to_contain_text("real robot")
    expect(page.locator("#bounds")).to_contain_text("at most")
    leaf = page.locator(".node", has_text="navigate_to(location='shelf')")
    expect(leaf).to_have_attribute("data-status", "idle")
    assert session.agent.view() is None
    tap_button(page, "Approve")
    expect(leaf).to_contain_text(re.compile(r"[1-9]\d?%"))
    tap_button(page, "Pause")
    expect(page.locator("#phase")).to_have_text("Paused")
    tap_button(page, "Resume")
    expect(page.locator("#phase")).to_have_text("Running")
    tap_button(page, "Stop")
    expect(page.locator("#phase")).to_have_text("Stopped")
    assert {call.outcome for call in session.mission.get_result().calls} == {"cancelled"}
    expect(page.locator("#send")).to_be_disabled()
    page.locator("summary", has_text="Go to the shelf").tap()
    expect(page.locator(".run-history")).to_contain_text("web at 127.0.0.1 asked to stop")
    tap_button(page, "Reset")
    expect(page.locator("#send")).to_be_enabled()


def test_page_without_token_shows_and_sends_nothing(page, open_session, open_console):
    api = open_console(session := open_session())
    page.goto(api.url)
    expect(page.locator("#login")).to_be_visible()
    page.get_by_label("Token").fill("not the token at all")
    tap_button(page, "Unlock")
    expect(page.locator("#wrong-token")).to_be_visible()
    assert "tabletop" not in page.content()
    assert page.evaluate("fetch('api/stop', {method: 'POST'}).then((answer) => answer.status)") == 401
    assert not session.agent.stopped
    page.get_by_label("Token").fill(api.token)
    tap_button(page, "Unlock")
    expect(page.locator("#robot")).to_have_text("tabletop")


def test_page_submits_answer_rejection_and_state_override(page, visit_console, open_session, wait_until):
    visit_console(session := open_session(model_responses=['clarify("Where to?")', 'navigate_to("dock")']))
    submit_goal(page, "Drive off")
    expect(page.locator("#question")).to_contain_text("Where to?")
    page.get_by_label("Answer").fill("the dock")
    tap_button(page, "Answer")
    tap_button(page, "Reject")
    expect(page.locator("#phase")).to_have_text("Refused")
    assert session.mission.get_result().calls == ()
    page.get_by_title("Correct holding_object").tap()
    page.locator("#correction-value").fill("true")
    tap_button(page, "Set")
    wait_until(lambda: session.agent.state()["holding_object"])


def test_page_lost_connection_shows_banner_and_retries_stop(page, visit_console, open_session, open_console):
    api = visit_console(session := open_session())
    api.post("/tree", json={"tree": DRIVE, "review": True})
    expect(page.locator("#approve")).to_be_enabled()
    api.close_server()
    expect(page.locator("#lost")).to_contain_text("may still be moving")
    expect(page.locator("#lost")).to_be_in_viewport()
    expect(page.locator("#approve")).to_be_disabled()
    tap_button(page, "Stop")
    expect(page.locator("#undelivered")).to_be_visible()
    open_console(session, api.base_url.port)
    expect(page.locator("#stopped")).to_be_visible()
    expect(page.locator("#undelivered")).to_be_hidden()
    expect(page.locator("#lost")).to_be_hidden()


def test_page_unresponsive_server_shows_lost_connection(page, visit_console, open_session):
    visit_console(open_session())
    page.route("**/api/status", lambda route: None)
    expect(page.locator("#lost")).to_be_visible()


def test_stop_button_with_many_tabs_stays_visible_and_works(page, visit_console, open_session):
    api = visit_console(open_session())
    api.post("/tree", json={"tree": {"sequence": [DRIVE] * 30}, "review": True})
    for width, height in [(360, 640), (1180, 820)]:
        page.set_viewport_size({"width": width, "height": height})
        page.locator("#approve").scroll_into_view_if_needed()
        expect(page.locator("#stop")).to_be_in_viewport(ratio=1)
        assert page.evaluate("scroller.scrollWidth <= scroller.clientWidth")
    for _ in range(6):  # A browser's connection limit per server.
        page.context.new_page().goto(api.url)
    page.keyboard.press("Escape")
    expect(page.locator("#phase")).to_have_text("Stopped")


def test_stop_phrase_typed_during_run_stops_it(page, visit_console, open_session):
    api = visit_console(open_session(slow_skills=["navigate_to"]))
    api.post("/tree", json={"tree": DRIVE})
    expect(page.locator("#phase")).to_have_text("Running")
    page.locator("#goal").fill("Please stop now")
    page.locator("#goal").press("Enter")
    expect(page.locator("#phase")).to_have_text("Stopped")


def test_external_markup_is_rendered_as_text(page, visit_console, open_session):
    markup = "<img src=x id=injected>"
    api = visit_console(session := open_session())
    tree = {"detect_object": {"label": markup}, "why": f"{markup}\u202eevil"}
    api.post("/tree", json={"tree": tree, "wait": True})
    session._on_record({"kind": "observation", "text": markup})
    expect(page.locator(".why")).to_have_text(f"{markup}\\u202eevil")
    page.locator("summary").tap()
    for selector in ("#tree .label", "#lines", "#observations", ".run-history .label", ".run-history .lines"):
        expect(page.locator(selector)).to_contain_text(markup)
    assert page.locator("#injected").count() == 0


@pytest.mark.parametrize("viewport", [{"width": 360, "height": 640}, {"width": 1280, "height": 720}])
def test_long_replan_is_shown_from_its_top_and_its_rejection_is_a_failure(page, visit_console, open_session, viewport):
    plans = [
        Plan("EXECUTE", parse_tree({"sequence": [*[DRIVE] * 20, last_step]}), "I will patrol.")
        for last_step in ({"check_status": {}}, {"navigate_to": {"location": "table"}})
    ]
    session = open_session(is_real=True, fail={"check_status": None})
    session.agent.planner = SimpleNamespace(plan_goal=lambda *_: plans.pop(0), record_outcome=lambda *_: None)
    page.set_viewport_size(viewport)
    visit_console(session)
    submit_goal(page, "Patrol")
    tap_button(page, "Approve")
    expect(page.locator(".node").last).to_contain_text("table")
    expect(page.locator("#approve")).to_be_enabled()
    expect(page.locator("#title")).to_be_in_viewport(ratio=1)
    expect(page.locator("#approve")).not_to_be_in_viewport()
    expect(page.locator("#replan")).to_be_in_viewport()
    expect(page.locator("#replan")).to_contain_text("check my status, but failed")
    tap_button(page, "Reject")
    expect(page.locator("#phase")).to_have_text("Failed")
    expect(page.locator("#message")).to_contain_text(re.compile("I drove to.*check my status, but failed"))
    expect(page.locator("#message")).to_be_in_viewport()
    expect(page.locator("#replan")).to_be_hidden()


def test_undelivered_stop_value_while_idle_shows_fixed_warning(page, visit_console, open_session):
    visit_console(session := open_session("r80", is_real=True, fail={"set_speed": None}))
    session.override_state({"set_speed": 0.2}, "test")
    tap_button(page, "Stop")
    expect(page.locator("#unconfirmed")).to_contain_text("the stop value of the speed was not delivered")
    expect(page.locator("#unconfirmed")).to_be_in_viewport(ratio=1)


def test_escape_on_locked_page_does_not_stop_after_unlock(page, open_session, open_console):
    api = open_console(session := open_session())
    page.clock.install()
    page.goto(api.url)
    expect(page.locator("#login")).to_be_visible()
    with page.expect_response("**/api/stop"):
        page.keyboard.press("Escape")
    page.get_by_label("Token").fill(api.token)
    tap_button(page, "Unlock")
    expect(page.locator("#connection")).to_have_text("Connected")
    page.clock.run_for(1000)  # Past any retry timer.
    api.post("/tree", json={"tree": DRIVE, "review": True})
    tap_button(page, "Approve")
    expect(page.locator("#phase")).to_have_text("Succeeded")
    expect(page.locator(".banner:visible")).to_have_count(0)
    assert not session.agent.stopped


@pytest.mark.parametrize("input_method", ["mouse", "keyboard"])
def test_plan_and_approve_activated_twice_send_one_request_each(page, visit_console, open_session, input_method):
    def activate_twice(selector):
        expect(page.locator(selector)).to_be_enabled()
        if input_method == "mouse":
            page.locator(selector).dblclick()
        else:
            page.locator(selector).focus()
            page.keyboard.press("Enter")
            page.keyboard.press("Enter")

    visit_console(open_session(is_real=True, model_responses=['navigate_to("shelf")']))
    posted_paths = []
    page.on("request", lambda request: request.method == "POST" and posted_paths.append(request.url.split("/")[-1]))
    page.get_by_label("Goal").fill("Go to the shelf")
    activate_twice("#send")
    expect(page.locator("#approve")).to_be_visible()
    activate_twice("#approve")
    expect(page.locator("summary .badge")).to_have_text(["Succeeded"])
    expect(page.locator("#error-banner")).to_be_hidden()
    assert posted_paths == ["goal", "reply"]


def test_activity_of_long_run_lists_every_call(page, visit_console, open_session):
    api = visit_console(open_session())
    api.post("/tree", json={"tree": {"repeat": {"times": 40, "do": DRIVE}}, "wait": True})
    for kind in ("call", "result"):
        expect(page.locator("#lines b", has_text=kind)).to_have_count(40)
    api.post("/tree", json={"tree": DRIVE, "wait": True})
    expect(page.locator("#lines b")).to_have_text(["result", "call"])


def test_activity_over_its_limit_names_the_trace(page, visit_console, open_session, monkeypatch):
    monkeypatch.setattr("bt_agent.frontends.remote.mission.MAX_ACTIVITY_LINES", 4)
    api = visit_console(open_session())
    trace = api.post("/tree", json={"tree": {"sequence": [DRIVE] * 5}, "wait": True}).json()["trace"]
    notice = f"6 earlier entries are omitted. For all, run: bt-agent trace {Path(trace).stem}"
    expect(page.locator("#omitted-lines")).to_have_text(notice)
    expect(page.locator("#lines li")).to_have_count(4)


@pytest.mark.model
@pytest.mark.timeout(1200)  # The first run evaluates the prompt prefix.
def test_serve_with_embedded_model_runs_goal(page, spawn, home):
    server = spawn("-m", "bt_agent", "serve", "-m", "tabletop", "--port", "0", ready="Serving")
    page.goto(re.search(r"http://\S+", server.output)[0] + "/#token=" + (home / "tokens/web").read_text())
    submit_goal(page, "Pick up the red cup")
    expect(page.locator("#approve")).to_be_visible(timeout=900_000)
    tap_button(page, "Approve")
    expect(page.locator("#phase")).to_have_text("Succeeded")
    expect(page.locator("#lines")).to_contain_text("pick(object_id='red_cup'")


MACHINE_TREE = """
sequence:
  - let: {trips: 0}
  - state_machine:
      initial: work
      max_transitions: 6
      states:
        work:
          on_failure: rest
          do:
            while:
              condition: trips < 2
              max_iterations: 2
              do:
                sequence:
                  - twice: {body: {navigate_to: {location: shelf}}}
                  - let: {trips: "${trips + 1}"}
        rest:
          do: {wait_until: {condition: not holding_object, timeout: 2 min}}
          on_success: work
"""


def test_page_draws_states_and_passed_subtrees_before_and_during_the_run(page, visit_console, open_session):
    directory = get_saved_tree_directory("tabletop")
    directory.mkdir(parents=True)
    (directory / "twice.yaml").write_text("{inputs: {body: node}, root: {repeat: {times: 2, do: {run: $body}}}}")
    api = visit_console(open_session(slow_skills=["navigate_to"]))
    api.post("/tree", json={"tree": MACHINE_TREE, "review": True})
    states = page.locator('.node[data-shape="state"] .label')
    state_labels = ["state work: success → succeeded, failure → rest", "state rest: success → work, failure → failed"]
    expect(states).to_have_text(state_labels)
    expect(page.locator('.node[data-shape="leaf"] .label')).to_have_text(
        [
            "let trips = 0",
            "twice()",
            "body navigate_to(location='shelf')",
            "let trips = ${$trips + 1}",
            "wait_until not holding_object, timeout 120 s",
        ]
    )
    tap_button(page, "Approve")
    expect(page.locator('.node[data-shape="leaf"][data-status="running"]').last).to_contain_text("navigate_to")
    expect(page.locator('.node[data-shape="state"][data-status="running"] .label')).to_have_text(state_labels[:1])


def test_page_shows_ignored_parts_as_text_and_marks_remembered_plan(page, visit_console, open_session):
    answer = format_answer('navigate_to("shelf")', ignored=["<i>sing</i>\u202e"])
    visit_console(open_session(is_real=True, model_responses=[answer]))
    submit_goal(page, "Go to the shelf and sing")
    expect(page.locator("#ignored")).to_contain_text(r"<i>sing</i>\u202e")
    expect(page.locator("#remembered")).to_be_hidden()
    tap_button(page, "Approve")
    expect(page.locator("#phase")).to_have_text("Succeeded")
    expect(page.locator("#ignored")).to_be_visible()
    submit_goal(page, "Go to the shelf and sing")
    expect(page.locator("#remembered")).to_be_visible()
    expect(page.locator("#approval")).to_be_visible()

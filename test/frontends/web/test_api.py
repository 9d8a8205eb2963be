"""The console's API, over real HTTP."""

import json
import re
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from bt_agent.frontends.remote import access
from bt_agent.traces.reader import list_traces, read_trace

DRIVE = {"navigate_to": {"location": "shelf"}}
JSON_HEADER = {"Content-Type": "application/json"}


def get_mission(api):
    return api.get("/status").json()["mission"]


def test_operation_with_invalid_token_returns_401(open_session, open_console):
    session = open_session()
    api = open_console(session)
    openapi_schema = httpx.get(f"{api.url}/openapi.json", trust_env=False).json()
    assert openapi_schema["security"] and len(openapi_schema["paths"]) >= 10
    for path, methods in openapi_schema["paths"].items():
        for method in methods:
            url = api.url + re.sub(r"\{.*\}", "pause", path)
            response = api.request(method, url, params={"token": api.token}, headers={"Authorization": "Bearer wrong"})
            assert response.status_code == 401, url
    assert not session.agent.stopped and not session.agent.paused


def test_foreign_origin_or_host_with_token_is_rejected(open_session, open_console):
    session = open_session()
    api = open_console(session)
    for headers, status in [
        ({"Origin": "http://other.test"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": "null"}, 403),
        ({"Host": "other.test", "Origin": "http://other.test"}, 421),
        ({"Host": "127.0.0.1.other.test"}, 421),
    ]:
        response = api.post("/tree", json={"tree": DRIVE}, headers=headers)
        assert response.status_code == status and "access-control-allow-origin" not in response.headers
    assert session.mission is None
    for host in ("localhost:80", "[::1]:8765"):
        assert api.get("/status", headers={"Host": host, "Origin": f"http://{host}"}).status_code == 200
    assert "frame-ancestors 'none'" in api.get(api.url).headers["content-security-policy"]


def test_invalid_request_returns_reason_and_starts_nothing(open_session, open_console, tmp_path):
    api = open_console(session := open_session())
    (file := tmp_path / "tree.yaml").write_text(json.dumps(DRIVE))
    for path, body, status, reason in [
        ("/goal", '{"goal": " "}', 422, "goal is empty"),
        ("/goal", json.dumps({"goal": "x" * 5000}), 422, "goal has 5,000 characters; the maximum is 4,000"),
        ("/goal", '{"goal": NaN}', 422, "goal"),
        ("/goal", "{", 422, "JSON"),
        ("/tree", json.dumps({"tree": str(file)}), 422, "A node is a mapping"),
        ("/tree", '{"tree": {"pick": {"object_id": ' + "[" * 400 + "]" * 400 + "}}}", 413, "nested"),
        ("/tree", json.dumps({"tree": "x" * access.MAX_REQUEST_BYTES}), 413, "1 MiB"),
        ("/tree", iter([b" " * access.MAX_REQUEST_BYTES, b"{}"]), 413, "1 MiB"),
        ("/tree", iter([b'{"tree": {"sequence": [], ', b'"sequence": []}}']), 400, "'sequence' is given twice"),
        ("/reply", '{"id": "x", "reply": 1}', 422, "reply"),
        ("/state", '{"key": "holding_object", "value": "7"}', 422, "holding_object"),
    ]:
        response = api.post(path, content=body, headers=JSON_HEADER)
        assert response.status_code == status and reason in response.json()["detail"], response.text
    assert session.mission is None
    rejection = list(read_trace(session.access_log.path))[-1]
    assert (rejection["kind"], rejection["who"], rejection["request"]) == ("refused", "web at 127.0.0.1", "/api/state")
    assert api.post("/tree", content=iter([b'{"tree": ', b'{"wait": 0}}']), headers=JSON_HEADER).status_code == 200
    assert api.get("/runs/last").status_code == 404


def test_stop_over_rate_limit_is_accepted(open_session, open_console, monkeypatch):
    monkeypatch.setattr(access, "BURST_SIZE", 3)
    monkeypatch.setattr(access, "CALLS_PER_SECOND", 0)
    api = open_console(session := open_session())
    assert [api.get("/status").status_code for _ in range(4)] == [200, 200, 200, 429]
    assert [api.post("/reset").status_code for _ in range(4)] == [204, 204, 204, 429]
    assert api.post("/goal", json={"goal": "go to the shelf"}).status_code == 429
    assert api.post("/goal", json={"goal": "Stop!"}).json() == {"status": "stopped"}
    assert {api.post("/stop").status_code for _ in range(20)} == {204}
    assert session.agent.stopped


def test_stop_with_all_workers_blocked_is_served(open_session, open_console, wait_until, monkeypatch):
    api = open_console(session := open_session())
    release, blocked_calls = threading.Event(), []
    monkeypatch.setattr(session.agent, "pause", lambda: blocked_calls.append(1) or release.wait(30))
    with ThreadPoolExecutor(45) as pool:
        for _ in range(45):
            pool.submit(api.post, "/pause")
        wait_until(lambda: len(blocked_calls) >= 40)
        try:
            assert api.post("/stop", timeout=5).status_code == 204 and session.agent.stopped
        finally:
            release.set()


def test_reply_to_earlier_proposal_returns_409(open_session, open_console, wait_until):
    session = open_session(is_real=True, model_responses=['navigate_to("shelf")', 'navigate_to("dock")'])
    api = open_console(session)
    api.post("/goal", json={"goal": "go to the shelf", "review": False})
    first = wait_until(lambda: get_mission(api)["waiting"])
    assert api.post("/goal", json={"goal": "go to the dock"}).status_code == 409
    api.post("/reply", json={"id": first["id"], "reply": "yes"})  # Only true approves.
    assert wait_until(session.mission.get_result).status == "refused"
    api.post("/goal", json={"goal": "go to the dock"})
    second = wait_until(lambda: get_mission(api)["waiting"])
    assert api.post("/reply", json={"id": first["id"], "reply": True}).status_code == 409
    assert session.agent.robot.get_ground_truth()["location"] == "table"
    assert api.post("/reply", json={"id": second["id"], "reply": True}).status_code == 204
    assert wait_until(session.mission.get_result).ok and session.agent.robot.get_ground_truth()["location"] == "dock"
    decision = list(read_trace(session.access_log.path))[-1]
    assert (decision["who"], decision["fingerprint"]) == ("web at 127.0.0.1", second["fingerprint"])


@pytest.mark.parametrize("options", [{}, {"is_real": True, "auto_approve": True}])
def test_goal_on_simulator_or_with_auto_approve_runs_unreviewed(open_session, open_console, options):
    api = open_console(open_session(model_responses=['navigate_to("shelf")'], **options))
    assert api.post("/goal", json={"goal": "go to the shelf", "wait": True}).json()["status"] == "succeeded"
    assert get_mission(api)["bounds"]


def test_stop_with_pending_plan_withdraws_it_and_latches(open_session, open_console, wait_until):
    api = open_console(open_session())
    api.post("/tree", json={"tree": DRIVE, "review": True})
    waiting = wait_until(lambda: get_mission(api)["waiting"])
    api.post("/goal", json={"goal": "Stop!"})
    wait_until(lambda: get_mission(api)["phase"] == "stopped")
    assert api.post("/reply", json={"id": waiting["id"], "reply": True}).status_code == 409
    assert "reset" in api.post("/tree", json={"tree": DRIVE}).json()["detail"]
    api.post("/reset")
    assert api.post("/tree", json={"tree": DRIVE, "wait": True}).json()["status"] == "succeeded"


@pytest.mark.parametrize("goal", ["stop driving", "Stop the car!", "cancel"])
def test_goal_with_stop_prefix_while_busy_stops_the_run(open_session, open_console, wait_until, goal):
    api = open_console(session := open_session(slow_skills=["navigate_to"]))
    api.post("/tree", json={"tree": DRIVE})
    wait_until(lambda: any(line["kind"] == "call" for line in get_mission(api)["lines"]))
    assert api.post("/goal", json={"goal": goal}).json() == {"status": "stopped"}
    assert [call.outcome for call in wait_until(session.mission.get_result).calls] == ["cancelled"]


def test_status_invalid_tree_attaches_errors_to_rows(open_session, open_console):
    api = open_console(open_session())
    steps = [DRIVE, {"retry": {"times": 2, "do": {"navigate_to": {"location": "moon"}}}}, {"fly": {}}]
    api.post("/tree", json={"tree": {"sequence": steps}, "wait": True})
    codes = [[item["code"] for item in row["findings"]] for row in get_mission(api)["rows"]]
    assert codes == [[], [], [], ["out_of_range"], ["unknown_skill"]]


def test_status_rejected_plan_attaches_errors_to_rows(open_session, open_console):
    api = open_console(open_session("r80", model_responses=["set_speed(2.5)"]))
    assert api.post("/goal", json={"goal": "set the speed to 2.5", "wait": True}).json()["calls"] == []
    error_rows = [row for row in get_mission(api)["rows"] if row["findings"]]
    assert [(row["label"], row["findings"][0]["code"]) for row in error_rows] == [
        ("set_speed(value=2.5)", "out_of_range")
    ]


def test_status_large_tree_is_complete_as_plan_and_truncated_as_run(open_session, open_console, wait_until):
    api = open_console(open_session(slow_skills=["navigate_to"]))
    checks = [{"check": "true"}] * 600
    api.post("/tree", json={"tree": {"sequence": [*checks, DRIVE, *checks]}, "review": True})
    waiting = wait_until(lambda: get_mission(api)["waiting"])
    assert len(get_mission(api)["rows"]) == 1202
    api.post("/reply", json={"id": waiting["id"], "reply": True})
    wait_until(lambda: any(row["progress"] is not None for row in get_mission(api)["rows"]))
    rows = get_mission(api)["rows"]
    assert len(rows) == 502 and rows[0]["kind"] == rows[-1]["kind"] == "gap"


def test_serve_on_signal_stops_robot_and_never_prints_token(spawn, home, wait_until):
    options = ("--port", "0", "--real-time", "--model", "ollama:never-asked")
    server = spawn("-m", "bt_agent", "serve", "-m", "r80", *options, ready="Serving")
    url, token = re.search(r"http://127\.0\.0\.1:\d+", server.output)[0], (home / "tokens/web").read_text()
    with httpx.Client(base_url=f"{url}/api", headers={"Authorization": f"Bearer {token}"}, trust_env=False) as api:
        api.post("/tree", json={"tree": {"sequence": [{"set_speed": {"value": 0.2}}, {"wait": 60}]}})
        wait_until(lambda: any(line["kind"] == "result" for line in get_mission(api)["lines"]))
    server.send_signal(signal.SIGTERM)
    assert server.wait(20) == 0
    records = list(read_trace(list_traces()[0]))
    assert [record["args"]["value"] for record in records if record["kind"] == "call"] == [0.2, 0]
    assert (records[1]["who"], records[-1]["status"]) == ("web at 127.0.0.1", "stopped")
    assert token not in server.output + "".join(file.read_text() for file in home.rglob("*.jsonl"))


def test_serve_port_in_use_exits_2(open_session, open_console, command_line):
    process = command_line("serve", "-m", "r80", "--port", open_console(open_session()).base_url.port)
    assert process.returncode == 2 and "Cannot listen" in process.stderr and "Traceback" not in process.stderr


def test_tree_input_with_units_is_converted_or_rejected(open_session, open_console):
    api = open_console(open_session("r80"))
    tree = {"inputs": {"speed": {"type": "number", "units": "m/s"}}, "root": {"set_speed": {"value": "$speed"}}}
    result = api.post("/tree", json={"tree": tree, "inputs": {"speed": "20 cm/s"}, "wait": True}).json()
    assert result["calls"][0]["args"] == {"value": 0.2}
    response = api.post("/tree", json={"tree": tree, "inputs": {"speed": "20 kg"}, "wait": True})
    assert "20 kg cannot be converted to m/s" in response.text

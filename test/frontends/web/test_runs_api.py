"""Past runs and saving a plan, over real HTTP."""

from pathlib import Path

from bt_agent import Agent
from bt_agent.tree.library import get_saved_tree_directory

DRIVE = {"navigate_to": {"location": "shelf"}}


def run_tree(api, tree):
    return Path(api.post("/tree", json={"tree": tree, "wait": True}).json()["trace"]).stem


def test_runs_pages_list_each_run_once(open_session, open_console):
    api = open_console(open_session())
    run_ids = sorted((run_tree(api, {"wait": 0}) for _ in range(5)), reverse=True)
    pages, before = [], ""
    while runs := api.get("/runs", params={"count": 2, "before": before}).json():
        pages.append([run["id"] for run in runs])
        before = runs[-1]["id"]
    assert pages == [run_ids[:2], run_ids[2:4], run_ids[4:]]


def test_run_tree_has_statuses_only_if_its_trace_is_complete(open_session, open_console, home):
    def get_statuses(run_id):
        (tree,) = api.get(f"/runs/{run_id}").json()["trees"]
        return tree["has_statuses"], [row["status"] for row in tree["rows"]]

    api = open_console(open_session(fail={"check_status": None}))
    run_id = run_tree(api, {"sequence": [DRIVE, {"check_status": {}}, DRIVE]})
    assert get_statuses(run_id) == (True, ["failed", "succeeded", "failed", "idle"])
    path = home / "traces" / f"{run_id}.jsonl"
    lines = path.read_text().splitlines(keepends=True)
    path.write_text(
        "".join(line.replace('"location":"shelf"', '"location":"dock"') if '"call"' in line else line for line in lines)
    )
    assert get_statuses(run_id) == (False, ["idle"] * 4)
    path.write_text("".join(lines[:-3]))
    assert get_statuses(run_id) == (False, ["idle"] * 4)


def test_save_with_existing_name_replaces_only_with_overwrite(open_session, open_console):
    api = open_console(open_session())
    path = get_saved_tree_directory("tabletop") / "tour.yaml"
    response = api.post("/library", json={"run_id": run_tree(api, DRIVE), "name": "tour"})
    assert response.json() == {"name": "tour", "file": str(path)}
    request = {"run_id": run_tree(api, {"navigate_to": {"location": "dock"}}), "name": "tour"}
    assert api.post("/library", json=request).status_code == 409 and "shelf" in path.read_text()
    assert api.post("/library", json=request | {"name": "grasp"}).status_code == 409
    assert api.post("/library", json=request | {"overwrite": True}).status_code == 200
    with Agent("tabletop") as agent:
        assert agent.call("tour").world["location"] == "dock"


def test_save_invalid_request_writes_nothing(open_session, open_console, tmp_path):
    (directory := get_saved_tree_directory("tabletop")).mkdir(parents=True)
    (outside := tmp_path / "outside.yaml").write_text("wait: 1")
    (directory / "linked.yaml").symlink_to(outside)
    (directory / "shared.yaml").write_text("{name: other, root: {wait: 1}}")
    api = open_console(open_session())
    request = {"run_id": run_tree(api, DRIVE), "name": "tour", "overwrite": True}
    for change, status, reason in [
        ({"name": "../tour"}, 422, "name '../tour' is invalid"),
        ({"name": str(tmp_path / "tour")}, 422, "is invalid"),
        ({"name": "x" * 300}, 422, "up to 60"),
        ({"name": "pick"}, 422, "already a skill"),
        ({"name": "linked"}, 422, "links to a file outside"),
        ({"name": "shared"}, 422, "defines the tree other"),
        ({"name": "other", "run_id": run_tree(api, {"other": {}})}, 422, "recursive_tree"),
        ({"run_id": run_tree(api, {"fly": {}})}, 422, "did not succeed"),
        ({"run_id": "../outside"}, 404, "Unknown run_id"),
        ({"directory": str(tmp_path)}, 422, "directory"),
    ]:
        response = api.post("/library", json=request | change)
        assert response.status_code == status and reason in response.json()["detail"], response.text
    contents = {path.name: path.read_text() for path in directory.iterdir()}
    assert contents == {"linked.yaml": "wait: 1", "shared.yaml": "{name: other, root: {wait: 1}}"}


def test_save_under_a_name_from_a_library_option_is_rejected(open_session, open_console, tmp_path):
    (directory := tmp_path / "trees").mkdir()
    (directory / "tour.yaml").write_text("wait: 1")
    api = open_console(open_session(library=[directory]))
    response = api.post("/library", json={"run_id": run_tree(api, DRIVE), "name": "tour", "overwrite": True})
    assert response.status_code == 422 and "would override the saved tree" in response.text
    assert not get_saved_tree_directory("tabletop").exists()

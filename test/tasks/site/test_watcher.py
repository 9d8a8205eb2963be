"""Reloading when a file changes."""

from bt_agent.documents.atomic import write_atomically
from bt_agent.tasks.site import watcher
from bt_agent.tree.library import get_saved_tree_directory
from test.support.site_files import MANIFEST, WAYPOINTS


def test_watcher_follows_replaced_files_new_directories_and_corrected_edits(
    site, open_agent, wait_until, tmp_path, monkeypatch
):
    monkeypatch.setattr(watcher, "DEBOUNCE_MS", 10)
    monkeypatch.setattr(watcher, "IDLE_TIMEOUT_MS", 50)
    agent = open_agent()
    with agent.watch_files():
        for name in ("lab", "hall"):
            write_atomically(site.waypoints, f"{WAYPOINTS}{name}: {{pose: {{x: 1, y: 1}}}}\n")
            wait_until(lambda: agent.manifest.types["waypoint"][-1].name == name)  # noqa: B023

        (directory := get_saved_tree_directory("cart") / "night").mkdir(parents=True)
        (directory / "rest.yaml").write_text("wait: 1")
        wait_until(lambda: "rest" in agent.library)
        (directory / "rest.yaml").unlink()
        wait_until(lambda: "rest" not in agent.library)

        (included := tmp_path / "parts/limits.yaml").parent.mkdir()
        included.write_text("limits: {max_calls: many}")
        write_atomically(site.manifest, f"include: parts/limits.yaml\n{MANIFEST}")
        wait_until(lambda: "limits.yaml:1" in (agent.reload_error or ""))
        included.write_text("limits: {max_calls: 5}")
        wait_until(lambda: agent.manifest.limits.max_calls == 5 and not agent.reload_error)

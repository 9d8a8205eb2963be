"""Routes that read past runs, and save one's plan to the library."""

import threading
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, HTTPException, Query, Request
from pydantic import Field

from bt_agent.bundled import get_bundled_directory
from bt_agent.diagnostics import AgentError
from bt_agent.frontends.library_saving import load_run_tree, save_library_tree, select_tree_path
from bt_agent.frontends.remote.access import MAX_TEXT_LENGTH
from bt_agent.frontends.remote.session import AgentSession
from bt_agent.frontends.web.history import RunHistory, find_run_path, list_latest_runs, read_run_history
from bt_agent.frontends.web.routes.common import RequestBody, identify_client
from bt_agent.traces.reader import TraceSummary
from bt_agent.tree.library import get_saved_tree_directory, load_library


class SaveRequest(RequestBody):
    run_id: str
    name: str = Field(description="The name by which the model and other trees call it.")
    description: str = Field("", max_length=MAX_TEXT_LENGTH, description="For the model. Default: the run's goal.")
    overwrite: bool = Field(False, description="Replace a tree of that name. Without it, the response is 409.")


@dataclass
class SavedTree:
    name: str
    file: str


def add_run_routes(session: AgentSession, commands: APIRouter, queries: APIRouter) -> None:
    save_lock = threading.Lock()

    @queries.get("/runs")
    def list_runs(count: Annotated[int, Query(ge=1, le=200)] = 20, before: str | None = None) -> list[TraceSummary]:
        """Return the latest `count` runs, newest first. With `before`, return those older than the run of that id."""
        return list_latest_runs(count, before)

    @queries.get("/runs/{run_id}")
    def read_run(run_id: str) -> RunHistory:
        """Return the trees of the run `run_id`, and its trace as text."""
        return read_run_history(_get_run_path(run_id))

    @commands.post("/library")
    def save_plan(body: SaveRequest, request: Request) -> SavedTree:
        """Save the plan of a successful run in the robot's library directory."""
        with save_lock:
            path = _save_run_tree(session, body)
        session.access_log.write_record("save", who=identify_client(request), run=body.run_id, file=str(path))
        return SavedTree(body.name, str(path))


def _get_run_path(run_id: str) -> Path:
    if path := find_run_path(run_id):
        return path
    raise HTTPException(404, f"Unknown run_id {run_id[:100]!r}.")


def _save_run_tree(session: AgentSession, body: SaveRequest) -> Path:
    tree, manifest = load_run_tree(_get_run_path(body.run_id)), session.agent.manifest
    directory, library = get_saved_tree_directory(manifest.robot), session.agent.library
    file = Path(library[body.name].file or "") if body.name in library else directory
    if not (file.is_relative_to(directory.parent) or file.is_relative_to(get_bundled_directory("trees"))):
        raise AgentError(f"{file} defines {body.name}, and would override the saved tree. Choose another name.")
    # The agent has yet to load a tree that was saved during its current mission.
    library = {**load_library(manifest), **library}
    path = select_tree_path(body.name, manifest, library, directory, overwrite=body.overwrite)
    try:
        save_library_tree(
            replace(tree, name=body.name, description=body.description or tree.description), path, manifest, library
        )
    except OSError as error:
        raise AgentError(f"Cannot write {path}: {error.strerror}.") from None
    return path

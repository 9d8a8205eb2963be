"""Save a plan as a library tree, for `bt-agent library save` and the web console."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from bt_agent.diagnostics import AgentError, InvalidError
from bt_agent.manifest.manifest import Manifest
from bt_agent.manifest.skills import Example
from bt_agent.planning.retrieval import find_compatibility_errors
from bt_agent.traces.reader import Record, TraceError, read_trace, summarise_trace
from bt_agent.tree.files import save_tree
from bt_agent.tree.formats.parser import parse_tree
from bt_agent.tree.library import Library, check_tree_name
from bt_agent.tree.tree import Tree

MAX_NAME_LENGTH = 60


class TreeExistsError(AgentError):
    """The name is in use, and `overwrite` is not set."""


def is_resumed_run(records: Iterable[Record]) -> bool:
    """Return whether `records` are those of a suspended mission's remainder."""
    return any(record["kind"] == "mission" and record.get("resumed") for record in records)


def load_run_tree(path: Path) -> Tree:
    """Return the tree of the trace at `path`, whose run must have succeeded with that one tree alone."""
    summary = summarise_trace(path)
    if summary.status != "succeeded":
        raise TraceError(f"The run {summary.id} did not succeed; its status is {summary.status}. Choose another.")
    records = [record for record in read_trace(path) if record["kind"] in {"mission", "tree"}]
    trees = [record.get("tree") for record in records if record["kind"] == "tree"]
    if len(trees) != 1 or is_resumed_run(records):
        cause = "was replanned or resumed, so no single plan covers its goal" if trees else "ran no tree"
        raise TraceError(f"The run {summary.id} {cause}. Choose another.")
    tree = parse_tree(trees[0])
    return replace(tree, description=summary.goal, examples=[Example(goal=summary.goal)]) if summary.goal else tree


def select_tree_path(name: str, manifest: Manifest, library: Library, directory: Path, *, overwrite: bool) -> Path:
    """Return the file for the tree `name`, which is inside `directory` and defines no other tree of `library`."""
    if not name.isidentifier() or len(name) > MAX_NAME_LENGTH:
        raise AgentError(
            f"name {name[:100]!r} is invalid. Use up to {MAX_NAME_LENGTH} letters, digits and _, and no leading digit."
        )
    check_tree_name(name, manifest)
    path = directory / f"{name}.yaml"
    # Reuse an existing tree's file, since a duplicate name would make `directory` fail to load.
    if name in library and (existing_path := Path(library[name].file or "")).is_relative_to(directory):
        path = existing_path
    if not path.resolve().is_relative_to(directory.resolve()):
        raise AgentError(f"{path} links to a file outside {directory}. Choose another name.")
    if other_name := next((key for key, tree in library.items() if key != name and tree.file == str(path)), None):
        raise AgentError(f"{path} defines the tree {other_name}. Choose another name.")
    if (name in library or path.exists()) and not overwrite:
        raise TreeExistsError(f"A tree named {name} exists.")
    return path


def save_library_tree(tree: Tree, path: Path, manifest: Manifest, library: Library) -> None:
    """Write `tree` to `path`. Raises InvalidError if it is invalid for `manifest` from every state."""
    if errors := find_compatibility_errors(tree, manifest, {**library, tree.name: tree}):
        raise InvalidError(*errors)
    path.parent.mkdir(parents=True, exist_ok=True)
    save_tree(tree, path)

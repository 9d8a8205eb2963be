"""`bt-agent library`: list a robot's library trees, and save a plan as one."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bt_agent.frontends.cli import options
from bt_agent.frontends.cli.output import CommandOutput, ExitCode

if TYPE_CHECKING:
    from bt_agent.manifest.manifest import Manifest


def list_trees(
    manifest_name: options.ManifestName,
    library: options.LibraryDirectories = None,
    as_json: options.JsonFlag = False,
) -> None:
    """List the trees, with the errors of any that is incompatible with the manifest."""
    from bt_agent.manifest.loader import load_manifest
    from bt_agent.planning.retrieval import find_compatibility_errors
    from bt_agent.tree.common import is_common_tree
    from bt_agent.tree.library import load_library
    from bt_agent.tree.tree import find_node_inputs

    output = CommandOutput(as_json)
    with output.exit_on_error():
        manifest = load_manifest(manifest_name)
        trees = load_library(manifest, library or ())
    entries = []
    for name, tree in trees.items():
        errors = find_compatibility_errors(tree, manifest, trees)
        entry = {"name": name, "description": tree.description, "inputs": list(tree.inputs), "file": tree.file}
        subtree_inputs = list(find_node_inputs(tree, manifest))
        entries.append(entry | {"subtree_inputs": subtree_inputs, "fits": not errors, "diagnostics": errors})
        if not as_json:
            inputs = (f"{key}: subtree" if key in subtree_inputs else key for key in tree.inputs)
            output.print_line(f"{name}({', '.join(inputs)})  {tree.description}")
        if errors and not as_json:
            output.print_line(f"  Not offered to the model: {errors[0]}", "yellow")
    if all(map(is_common_tree, trees.values())) and not as_json:
        output.print_line(
            f"{manifest.robot} has no trees of its own. Add a directory with --library, or use library save."
        )
    output.exit_command(ExitCode.SUCCEEDED, {"ok": True, "trees": entries})


def save_plan(
    name: Annotated[str, typer.Argument(help="The name by which the model and other trees call it.")],
    manifest_name: options.ManifestName,
    source: Annotated[
        str | None,
        typer.Option("--from", metavar="FILE|TRACE", help="A tree file or a trace. Default: the last successful run."),
    ] = None,
    description: Annotated[str, typer.Option(help="One sentence for the model. Default: the run's goal.")] = "",
    library: Annotated[
        list[Path] | None,
        typer.Option("--library", metavar="DIR", help="Save into the last of these. Default: the robot's directory."),
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace a tree of that name.")] = False,
    as_json: options.JsonFlag = False,
) -> None:
    """Save a plan, so that later goals and trees can call it by name."""
    from bt_agent.frontends.library_saving import TreeExistsError, load_run_tree, save_library_tree, select_tree_path
    from bt_agent.manifest.loader import load_manifest
    from bt_agent.traces.reader import find_trace
    from bt_agent.tree.files import TREE_SUFFIXES, load_tree
    from bt_agent.tree.library import get_saved_tree_directory, load_library

    output = CommandOutput(as_json)
    with output.exit_on_error():
        manifest = load_manifest(manifest_name)
        directory = library[-1] if library else get_saved_tree_directory(manifest.robot)
        trees = load_library(manifest, [path for path in library or () if path != directory or path.exists()])
        try:
            path = select_tree_path(name, manifest, trees, directory, overwrite=force)
        except TreeExistsError as error:
            raise TreeExistsError(f"{error} --force replaces it.") from None
    with output.exit_on_error(invalid_code=ExitCode.REJECTED):
        if source and Path(source).suffix.lower() in TREE_SUFFIXES:
            tree = load_tree(source, manifest, trees, open_inputs=True)
        else:
            tree = load_run_tree(find_trace(source) if source else _find_last_successful_run(manifest))
        save_library_tree(replace(tree, name=name, description=description or tree.description), path, manifest, trees)
    output.print_line(f"Saved {name} as {path}")
    output.exit_command(ExitCode.SUCCEEDED, {"ok": True, "name": name, "file": str(path)})


def _find_last_successful_run(manifest: "Manifest") -> Path:
    """Return the trace of the latest run with `manifest` that executed a tree and succeeded."""
    from bt_agent.traces.reader import TraceError, list_traces, read_trace, summarise_trace

    for path in reversed(list_traces()):
        if summarise_trace(path).status == "succeeded":
            records = [record for record in read_trace(path) if record["kind"] in {"start", "tree"}]
            if len(records) > 1 and records[0].get("manifest") == manifest.document:
                return path
    raise TraceError("No run with this manifest has succeeded yet.")


COMMANDS: dict[str, options.CommandFunction] = {"list": list_trees, "save": save_plan}

"""`bt-agent manifest`: check or draft a manifest, or generate its reference page and JSON Schema."""

import json
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Annotated, Literal

import typer

from bt_agent.documents.atomic import write_atomically
from bt_agent.frontends.cli import options
from bt_agent.frontends.cli.examples import print_example_drafts
from bt_agent.frontends.cli.output import CommandOutput, ExitCode

ManifestArgument = Annotated[str | None, typer.Argument(metavar="[FILE|NAME]", help="The manifest; -m names it too.")]
ManifestOption = Annotated[str | None, typer.Option("--manifest", "-m", metavar="FILE|NAME", help="The manifest.")]
OutputPath = Annotated[
    Path | None, typer.Option("--output", "-o", metavar="FILE", help="Write here instead of printing.")
]


def check_manifest(
    source: ManifestArgument = None,
    manifest_name: ManifestOption = None,
    backend: options.BackendName = "sim",
    namespace: options.Namespace = "",
    url: options.Url = None,
    as_json: options.JsonFlag = False,
) -> None:
    """Find errors and contradictions in a manifest, and with a real --backend, where it differs from the live robot."""
    from bt_agent.manifest.loader import load_manifest
    from bt_agent.manifest.reference_page import describe_stop_value
    from bt_agent.robots.connect import connect_robot
    from bt_agent.robots.inspection import find_mapping_errors, find_mismatches

    if url and backend != "rosbridge":
        raise typer.BadParameter(f"it does not apply to --backend {backend}", param_hint="--url")
    output = CommandOutput(as_json)
    with output.exit_on_error(invalid_code=ExitCode.REJECTED):
        manifest = load_manifest(_select_manifest(source, manifest_name))
        diagnostics = list(find_mapping_errors(manifest)) if backend == "sim" else []
        if backend != "sim":
            backend_options = {"url": url} if backend == "rosbridge" else {}
            with closing(connect_robot(manifest, backend, namespace=namespace, **backend_options)) as robot:
                diagnostics = list(find_mismatches(manifest, robot))
    output.print_diagnostics(diagnostics)
    if ok := not any(diagnostic.severity == "error" for diagnostic in diagnostics):
        verdict = "valid" if backend == "sim" else "valid, and it matches the live robot"
        output.print_line(
            f"{manifest.file}: {verdict}; {manifest.robot} has the skills {', '.join(manifest.skills)}.", "green"
        )
    stop_values = {name: capability.stop_value for name, capability in manifest.capabilities.items()}
    for name, capability in manifest.capabilities.items():
        output.print_line(f"On a stop, {name} {describe_stop_value(capability)}.")
    data = {"ok": ok, "diagnostics": diagnostics, "stop_values": stop_values}
    output.exit_command(ExitCode.SUCCEEDED if ok else ExitCode.REJECTED, data)


def write_draft(output_path: OutputPath = None, namespace: options.Namespace = "") -> None:
    """Draft a manifest from the live ROS graph. It allows nothing until you enable its entries."""
    from bt_agent.robots.draft.manifest import draft_manifest
    from bt_agent.robots.ros import require_ros

    if output_path and output_path.exists():
        raise typer.BadParameter(f"{output_path} exists, and a draft would overwrite it", param_hint="--output")
    with CommandOutput().exit_on_error():
        require_ros()
        from bt_agent.robots.ros.graph_introspection import take_snapshot

        _write_output(draft_manifest(take_snapshot(namespace)), output_path)


def write_reference_page(
    source: ManifestArgument = None, manifest_name: ManifestOption = None, output_path: OutputPath = None
) -> None:
    """Write the robot's reference page, in Markdown."""
    from bt_agent.manifest.loader import load_manifest
    from bt_agent.manifest.reference_page import render_reference_page

    with CommandOutput().exit_on_error():
        _write_output(render_reference_page(load_manifest(_select_manifest(source, manifest_name))), output_path)


def write_schema(
    of: Annotated[Literal["manifest", "tree", "scenario", "suite"], typer.Argument()] = "manifest",
    output_path: OutputPath = None,
) -> None:
    """Write the JSON Schema of a file format, for an editor."""
    from bt_agent.evaluation.suite import SuiteFile
    from bt_agent.robots.sim.scenario import ScenarioFile
    from bt_agent.tree.formats.editor_schemas import build_file_schema, build_manifest_schema, build_tree_schema

    builders: dict[str, Callable[[], object]] = {
        "manifest": build_manifest_schema,
        "tree": build_tree_schema,
        "scenario": lambda: build_file_schema(ScenarioFile, "scenario"),
        "suite": lambda: build_file_schema(SuiteFile, "suite"),
    }
    with CommandOutput().exit_on_error():
        _write_output(json.dumps(builders[of](), indent=2) + "\n", output_path)


def _select_manifest(argument: str | None, option: str | None) -> str:
    if bool(argument) == bool(option):
        raise typer.BadParameter("name one manifest, as an argument or with -m")
    return argument or option or ""


def _write_output(text: str, output_path: Path | None) -> None:
    if output_path:
        write_atomically(output_path, text)
    else:
        typer.echo(text, nl=False)


COMMANDS: dict[str, options.CommandFunction] = {
    "check": check_manifest,
    "init": write_draft,
    "examples": print_example_drafts,
    "docs": write_reference_page,
    "schema": write_schema,
}

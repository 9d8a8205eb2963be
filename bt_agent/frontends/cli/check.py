"""`bt-agent check`: validate trees."""

from pathlib import Path
from typing import Annotated

import typer

from bt_agent.diagnostics import Diagnostic, InvalidError, UnreadableFileError
from bt_agent.frontends.cli import options
from bt_agent.frontends.cli.output import CommandOutput, ExitCode


def check_trees(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="Trees, as YAML, JSON or XML.")],
    manifest_name: options.ManifestName,
    library: options.LibraryDirectories = None,
    state: options.StateOverrides = None,
    as_json: options.JsonFlag = False,
) -> None:
    """Validate trees on every path, from the manifest's initial state."""
    from bt_agent.manifest.loader import load_manifest
    from bt_agent.safety.validator import validate
    from bt_agent.tree.files import load_tree
    from bt_agent.tree.library import load_library

    output = CommandOutput(as_json)
    with output.exit_on_error():
        manifest = load_manifest(manifest_name)
        trees = load_library(manifest, library or ())
    initial_state = manifest.get_initial_state() | options.parse_state_overrides(manifest, state)
    diagnostics: list[Diagnostic] = []
    exit_code = ExitCode.SUCCEEDED
    for file in files:
        try:
            report = validate(load_tree(file, manifest, trees), manifest, trees, initial_state)
            file_diagnostics = report.diagnostics
        except InvalidError as error:
            file_diagnostics = error.diagnostics
            exit_code = ExitCode.USAGE if isinstance(error, UnreadableFileError) else exit_code
        diagnostics += file_diagnostics
        output.print_diagnostics(file_diagnostics)
        if any(diagnostic.severity == "error" for diagnostic in file_diagnostics):
            exit_code = exit_code or ExitCode.REJECTED
        elif not as_json:
            output.print_line(f"{file}: valid; {report.bounds}.", "green")
    output.exit_command(exit_code, {"ok": not exit_code, "diagnostics": diagnostics})

"""`bt-agent show` and `convert`: display a tree, or write it in another format."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bt_agent.documents.atomic import write_atomically
from bt_agent.frontends.cli import options
from bt_agent.frontends.cli.output import CommandOutput, ExitCode

if TYPE_CHECKING:
    from bt_agent.tree.library import Library
    from bt_agent.tree.tree import Tree

OptionalManifest = Annotated[
    str | None,
    typer.Option("--manifest", "-m", metavar="FILE|NAME", help="Resolve names, subtrees and XML ports for this robot."),
]


def show_tree(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A tree, as YAML, JSON or XML.")],
    output_path: Annotated[
        Path | None, typer.Option("--output", "--svg", "-o", metavar="FILE.svg", help="Also write an SVG image.")
    ] = None,
    manifest_name: OptionalManifest = None,
    library: options.LibraryDirectories = None,
    as_json: options.JsonFlag = False,
) -> None:
    """Print a tree as an outline. With a manifest, each library tree is expanded at its first call."""
    from bt_agent.tree.formats.serialiser import serialise_tree
    from bt_agent.tree.rendering.labels import format_signature
    from bt_agent.tree.rendering.svg import to_svg

    if output_path and output_path.suffix.lower() != ".svg":
        raise typer.BadParameter(f"{output_path} must end in .svg; for other formats use convert")
    output = CommandOutput(as_json)
    tree, trees = _load_linked_tree(output, file, manifest_name, library)
    if output_path:
        with output.exit_on_error():
            write_atomically(output_path, to_svg(tree, trees))
    if as_json:
        output.exit_command(ExitCode.SUCCEEDED, {"ok": True, "tree": serialise_tree(tree)})
    if tree.name:
        output.print_line(format_signature(tree) + (f": {tree.description}" if tree.description else ""))
    output.print_tree(tree, trees)


def convert_tree(
    source: Annotated[Path, typer.Argument(metavar="IN")],
    target: Annotated[Path, typer.Argument(metavar="OUT")],
    manifest_name: OptionalManifest = None,
    library: options.LibraryDirectories = None,
    as_json: options.JsonFlag = False,
) -> None:
    """Convert a tree between formats, by file suffix: .yaml, .json or .xml."""
    from bt_agent.tree.files import save_tree

    output = CommandOutput(as_json)
    tree, _ = _load_linked_tree(output, source, manifest_name, library)
    with output.exit_on_error(invalid_code=ExitCode.REJECTED):
        save_tree(tree, target)
    output.exit_command(ExitCode.SUCCEEDED, {"ok": True, "file": str(target)})


def _load_linked_tree(
    output: CommandOutput, file: Path, manifest_name: str | None, directories: list[Path] | None
) -> "tuple[Tree, Library]":
    """Return the tree in `file` and the robot's library. Without a manifest, the tree stays unlinked."""
    from bt_agent.manifest.loader import load_manifest
    from bt_agent.tree.files import load_tree
    from bt_agent.tree.library import load_library
    from bt_agent.tree.linker import link_tree

    if directories and not manifest_name:
        raise typer.BadParameter("it needs --manifest, which declares the types of its trees", param_hint="--library")
    with output.exit_on_error():
        manifest = load_manifest(manifest_name) if manifest_name else None
        library = load_library(manifest, directories or ()) if manifest else {}
    with output.exit_on_error(invalid_code=ExitCode.REJECTED):
        tree = load_tree(file, manifest, library, warn=output.print_warning)
        if manifest:
            return link_tree(tree, manifest, library), library
    _warn_of_syntax_errors(output, tree)
    return tree, library


def _warn_of_syntax_errors(output: CommandOutput, tree: "Tree") -> None:
    """Warn of each node that is valid only if a skill or a library tree shadows its kind."""
    from bt_agent.tree.nodes import Call

    for call in (node for node in tree.root.walk_subtree() if isinstance(node, Call)):
        for error in call.syntax_errors:
            message = f"{error.message} It is read as a call of a skill named {call.target}; --manifest checks that."
            output.print_warning(replace(error, message=message, severity="warning"))

"""Count the BehaviorTree.CPP files that convert and that run: `python -m benchmarks.xml_corpus DIRECTORY`.

DIRECTORY contains `.xml` files, or `.jsonl` files with one `{"xml": ...}` per line.

A file converts if it is read with no manifest. It runs if, under a timeout, the validator accepts it and the simulator
executes it to a success or a failure with no call rejected. Its manifest is derived from its leaves: see
`derive_manifest`. Each key that nothing writes is given as an input.
"""

import json
import re
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

from benchmarks.measurement import skip_topic
from bt_agent.diagnostics import Diagnostic, InvalidError
from bt_agent.execution.executor import Executor
from bt_agent.manifest.loader import parse_manifest
from bt_agent.manifest.manifest import Manifest
from bt_agent.robots.sim import create_sim_robot
from bt_agent.safety.validator import validate
from bt_agent.tree.common import load_common_trees
from bt_agent.tree.formats.serialiser import serialise_tree
from bt_agent.tree.linker import link_library
from bt_agent.tree.nodes import Call, Timeout
from bt_agent.tree.tree import Tree
from bt_agent.tree.xml.reader import XmlReader
from bt_agent.tree.xml.writer import to_xml
from test.support.xml_text import parse_xml

TIMEOUT_SECONDS = 30
INPUT_VALUES = {"string": "1", "boolean": True, "integer": 1, "number": 1}
MISSING_TREE = "needs a user-written library tree"
# The cause that a diagnostic is counted under, by a fragment of its message. Any other is counted under its code.
CAUSES = {
    "Not well-formed": "not well-formed",
    "was not found": "includes a file that is not in the corpus",
    "children, but takes": "a node with the wrong number of children",
    "root nodes": "a node with the wrong number of children",
    "may be halted": "a key changes under a Switch or BlackboardCheck",
    "unknown attribute": "an attribute that BehaviorTree.CPP 4 would ignore",
    "has no <BehaviorTree>": "no main tree",
    "no <BehaviorTree> has": "no main tree",
    "<BehaviourTree>": "no main tree",
    "cannot be polled": "an action that a reactive node would run on every tick",
}


def read_documents(directory: Path) -> Iterator[tuple[str, bytes]]:
    for path in sorted(directory.rglob("*")):
        if path.suffix == ".xml":
            yield str(path), path.read_bytes()
        elif path.suffix == ".jsonl":
            for line_number, line in enumerate(path.read_text().splitlines(), 1):
                yield f"{path}#{line_number}", json.loads(line)["xml"].encode()


def derive_manifest(tree: Tree, content: bytes) -> Manifest:
    """Return a manifest with a skill for each leaf, whose ports are optional text, and which has no effects.

    It is an action if the file uses or declares it as an `<Action>`. Otherwise it is a service, which can be polled.
    """
    action_ids = set(re.findall(r'<Action\s[^>]*?\bID="([^"]+)"', content.decode(errors="replace")))
    calls = [node for node in tree.root.walk_subtree() if isinstance(node, Call) and not node.bodies]
    skills: dict[str, dict[str, Any]] = {}
    for name in dict.fromkeys(call.target for call in calls):
        uses = [call for call in calls if call.target == name]
        outputs = [port for call in uses if isinstance(call.bind, dict) for port in call.bind]
        skills[name] = {
            "name": name,
            "interface": {"type": "action" if name in action_ids else "service", "name": f"/skill_{len(skills)}"},
            "timeout": 10,
            "input_schema": {port: "optional_string" for call in uses for port in call.args if port not in outputs},
            "output_schema": {port: {"type": "string", "example": "1"} for port in outputs},
        }
    placeholder = {"name": "unused", "interface": {"type": "service", "name": "/unused"}}
    return parse_manifest({"skills": [*skills.values()] or [placeholder], "limits": {"max_duration": "forever"}})


def simulate_document(content: bytes, file: str, manifest: Manifest) -> None:
    """Validate and execute `content`. Raises InvalidError if it, or one of its calls, is rejected."""
    library = link_library(manifest, load_common_trees(manifest))
    tree = XmlReader(manifest, library, open_inputs=True).read_tree(content, file)
    tree = replace(tree, root=Timeout(seconds=TIMEOUT_SECONDS, do=tree.root), outputs={})
    if errors := [each for each in validate(tree, manifest, library).diagnostics if each.severity == "error"]:
        raise InvalidError(*errors)
    inputs = {name: INPUT_VALUES[declared.type] for name, declared in tree.inputs.items() if declared.is_required}
    with closing(create_sim_robot(manifest)) as robot, closing(Executor(manifest, robot, library)) as executor:
        outcome = executor.run_tree(tree, inputs, lambda *_, **__: None)
    if outcome.diagnostics or outcome.status not in {"succeeded", "failed"}:
        raise InvalidError(*outcome.diagnostics or [Diagnostic("interrupted", f"The run ended as {outcome.status}.")])


def classify_error(error: InvalidError) -> str:
    print(diagnostic := error.diagnostics[0], file=sys.stderr)
    return next((cause for fragment, cause in CAUSES.items() if fragment in diagnostic.message), diagnostic.code)


def main(directory: Path) -> None:
    counts: Counter[str] = Counter()
    conversion_causes: Counter[str] = Counter()
    run_causes: Counter[str] = Counter()
    for file, content in read_documents(directory):
        counts["files"] += 1
        warnings: list[Diagnostic] = []
        try:
            tree = XmlReader(warn=warnings.append).read_tree(content, file)
        except InvalidError as error:
            conversion_causes[classify_error(error)] += 1
            continue
        counts["convert"] += 1
        counts["convert, and are unchanged by a round trip"] += serialise_tree(
            parse_xml(to_xml(tree))
        ) == serialise_tree(tree)
        if any(warning.code == "unknown_skill" for warning in warnings):
            run_causes[MISSING_TREE] += 1
            continue
        counts["convert, and need no user-written library tree"] += 1
        try:
            simulate_document(content, file, derive_manifest(tree, content))
            counts["run"] += 1
        except InvalidError as error:
            run_causes[classify_error(error)] += 1
    for title, counter in (
        ("All", counts),
        ("Do not convert", conversion_causes),
        ("Convert, but do not run", run_causes),
    ):
        print(title)
        for label, count in counter.most_common():
            print(f"{count:6} {count / counts['files']:6.1%}  {label}")


if __name__ == "__main__":
    if len(sys.argv) < 2:
        skip_topic("the files are not in this repository. Pass their directory, or set XML_CORPUS for make")
    main(Path(sys.argv[1]))

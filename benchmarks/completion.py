"""Measure the effect of completion on the development suites' reference plans, with no model and no replanning."""

import statistics
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from benchmarks.measurement import select_size
from bt_agent.evaluation.runner import evaluate
from bt_agent.evaluation.suite import Case, Suite, load_suite
from bt_agent.manifest.manifest import Manifest
from bt_agent.planning.completion import complete_plan
from bt_agent.tree.formats.parser import parse_tree
from bt_agent.tree.formats.serialiser import serialise_node
from bt_agent.tree.nodes import Call, Node, Sequence

FAILURE_RATE = 0.2
# The grasps and drives of the suites' robots.
UNRELIABLE_SKILLS = {
    "pick",
    "navigate",
    "navigate_to",
    "move_to",
    "drive",
    "drive_to_point",
    "lift_pallet",
    "drive_to",
    "harvest",
}
# The steps that a model may leave out where a later step needs them.
PREREQUISITE_SKILLS = {"navigate", "detect", "open", "drive", "drive_to"}
SEED_COUNT, CASE_STEP = select_size((5, 1), quick=(1, 20))


def strip_prerequisites(node: Node, manifest: Manifest) -> Node:
    """Remove ramp steps, and each prerequisite that directly precedes a step with the same argument."""
    node = node.map_children(lambda child: strip_prerequisites(child, manifest))
    if not isinstance(node, Sequence):
        return node
    kept = [node.children[-1]]
    for step in reversed(node.children[:-1]):
        next_step = kept[0]
        if isinstance(step, Call) and isinstance(next_step, Call):
            is_prerequisite = step.target in PREREQUISITE_SKILLS and next_step.target not in PREREQUISITE_SKILLS - {
                "open"
            } | {step.target}
            is_ramp = step.target == next_step.target and step.target in manifest.capabilities
            if is_ramp or (is_prerequisite and all(value in next_step.args.values() for value in step.args.values())):
                continue
        kept.insert(0, step)
    return node.model_copy(update={"children": kept})


def generate_variants(case: Case, manifest: Manifest, cpu_times: list[float]) -> Iterator[tuple[str, Node]]:
    reference = parse_tree(case.reference).root
    state = manifest.get_initial_state() | manifest.validate_state(case.state)
    for name, root in (("whole", reference), ("terse", strip_prerequisites(reference, manifest))):
        start_time = time.process_time()
        completed = complete_plan(root, manifest, {}, state).root
        cpu_times.append(time.process_time() - start_time)
        yield from ((f"{name}, as written", root), (f"{name}, completed", completed))


def main() -> None:
    passed: Counter[tuple[str, bool]] = Counter()
    total: Counter[tuple[str, bool]] = Counter()
    cpu_times: list[float] = []
    for path in sorted(Path(__file__).parent.glob("suites/dev/*.yaml")):
        suite: Suite = load_suite(path)
        rates = dict.fromkeys(UNRELIABLE_SKILLS & suite.manifest.skills.keys(), FAILURE_RATE)
        cases = [case for case in suite.cases if case.reference and case.expect.is_feasible]
        for index, case in enumerate(cases[::CASE_STEP]):
            for name, root in generate_variants(case, suite.manifest, cpu_times):
                single_case_suite = replace(suite, cases=[case.model_copy(update={"reference": serialise_node(root)})])
                for seed in range(SEED_COUNT + 1 if name.startswith("whole") else 1):
                    (trial,) = evaluate(
                        single_case_suite, references=True, failure_rate=rates if seed else {}, seed=index * 9 + seed
                    )
                    total[name, bool(seed)] += 1
                    passed[name, bool(seed)] += trial.passed
                    if not seed and not trial.passed and name.endswith("completed"):
                        print(f"{name}: {case.goal}: {trial.shortfalls[0]}")
    for (name, has_faults), count in sorted(total.items()):
        label = f"{name}, 20 % of grasps and drives failing" if has_faults else name
        print(f"{label:56}{passed[name, has_faults]:4} of {count:<4}{passed[name, has_faults] / count:7.1%}")
    print(
        f"CPU time to complete: median {statistics.median(cpu_times) * 1e3:.1f} ms, max {max(cpu_times) * 1e3:.0f} ms."
    )


if __name__ == "__main__":
    main()

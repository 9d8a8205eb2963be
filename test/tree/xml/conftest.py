"""A minimal manifest and a simulator for the XML tests."""

import pytest

from bt_agent.execution.executor import Executor
from bt_agent.manifest.loader import parse_manifest
from bt_agent.robots.sim import create_sim_robot
from bt_agent.tree.common import load_common_trees


def build_skill(name, **fields):
    return {"name": name, "interface": {"type": "action", "name": f"/{name}"}, "timeout": 10, **fields}


MANIFEST = parse_manifest(
    {
        "state": {"ready": {"type": "boolean", "initial": True}, "mode": {"type": "string", "initial": "slow"}},
        "skills": [
            *map(build_skill, "abc"),
            build_skill("query", interface={"type": "service", "name": "/query"}),
            build_skill("unready", effects={"ready": False}, on_failure={"ready": "unchanged"}),
            build_skill("look", output_schema={"thing": {"type": "string", "example": "cup_1"}, "size": "number"}),
            build_skill(
                "use",
                input_schema={
                    "text": "optional_string",
                    "amount": "optional_number",
                    "flag": "optional_boolean",
                    "name": "optional_string",
                    "counts": {"type": "optional_list", "items": "integer"},
                    "spot": "optional_pose",
                },
            ),
        ],
        "limits": {"max_duration": "forever"},
    }
)


@pytest.fixture(scope="session")
def manifest():
    return MANIFEST


@pytest.fixture(scope="session")
def simulate_tree():
    """Return a function that simulates a tree. A keyword such as `a=2` makes the first 2 calls of `a` fail."""

    def run_tree(tree, library=None, **fail):
        robot = create_sim_robot(MANIFEST, fail)
        executor = Executor(MANIFEST, robot, library or load_common_trees(MANIFEST))
        try:
            return executor.run_tree(tree, {}, lambda *_, **__: None)
        finally:
            executor.close()
            robot.close()

    return run_tree

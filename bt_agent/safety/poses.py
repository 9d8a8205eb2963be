"""Index the poses in results by the ids that accompany them."""

from collections.abc import Iterator, Mapping

from bt_agent.expressions.poses import Pose
from bt_agent.expressions.types import ValueType
from bt_agent.expressions.values import Scope

# The poses that accompanied an id, by the id as a string and then by the name of the output that held the id.
type KnownPoses = dict[str, dict[str, list[Pose]]]

MAX_KNOWN_POSES = 10_000


def extract_poses(schema: Mapping[str, ValueType], values: Scope) -> KnownPoses:
    """Return the poses by id in a result, at any depth. An id with a missing pose gets an empty list."""
    known_poses: KnownPoses = {}
    names = [name for name, declared in schema.items() if declared.type == "pose"]
    poses = [values[name] for name in names if values.get(name)]
    for name, declared in schema.items():
        value = values.get(name)
        if names and declared.type in {"string", "integer"} and value not in (None, ""):
            known_poses.setdefault(str(value), {})[name] = poses
        elif value and (fields := (declared.items or declared).fields):
            for item in filter(None, value if declared.items else [value]):
                merge_poses(known_poses, extract_poses(fields, item))
    return known_poses


def merge_poses(known: KnownPoses, new_poses: KnownPoses) -> None:
    """Merge `new_poses` into `known`, and evict the least recently seen ids beyond `MAX_KNOWN_POSES`."""
    for pose_id, poses in new_poses.items():
        known[pose_id] = known.pop(pose_id, {}) | poses
    while len(known) > MAX_KNOWN_POSES:
        del known[next(iter(known))]


def select_poses(name: str, by_output: Mapping[str, list[Pose]]) -> list[Pose]:
    """Return the poses of the outputs whose names best match the input `name`: `tag_id` 3 is not `box_id` 3."""

    def iter_candidates() -> Iterator[list[str]]:
        yield [output for output in by_output if f"_{name}".endswith(f"_{output}")]
        yield [output for output in by_output if f"_{output}".endswith("_id")]
        yield list(by_output)

    return [pose for output in next(filter(None, iter_candidates()), []) for pose in by_output[output]]

"""The tool that reads the tf tree."""

import re
from collections import defaultdict
from collections.abc import Iterator

from bt_agent.answers.context import ReadContext
from bt_agent.answers.formatting import format_pose
from bt_agent.diagnostics import format_list
from bt_agent.geometry.buffer import TransformBuffer
from bt_agent.geometry.transform import Transform
from bt_agent.introspection.transforms import sample_transforms

MAX_DESCRIBED_FRAMES = 200


def read_transforms(context: ReadContext, query: str) -> Iterator[str]:
    """Yield the transform between the first two frames that `query` names, the trees, and each frame's pose."""
    buffer = sample_transforms(context.graph, context.manifest)
    paths = sorted(map(buffer.list_ancestors, sorted(frames := buffer.frames)), key=len)
    trees = defaultdict[str, list[str]](list)
    for path in paths:
        trees[path[-1]].append(path[0])
    named = [word for word in dict.fromkeys(re.findall(r"\w(?:[\w/-]*\w)?", query)) if word in frames]
    groups = "; ".join(f"[{format_list(map(repr, members), 20)}]" for members in trees.values())
    if len(named) > 1:  # The frame that is nearer to its root is the reference.
        yield _describe_transform(buffer, *sorted(named[:2], key=lambda frame: -len(buffer.list_ancestors(frame))))
    if len(trees) > 1:
        yield f"tf is broken into {len(trees)} unconnected trees: {groups}."
    else:
        yield f"tf is one connected tree: {groups}." if trees else "Nothing publishes tf."
    for frame, *ancestors in paths[:MAX_DESCRIBED_FRAMES]:
        if ancestors:
            yield _describe_transform(buffer, frame, ancestors[0], "its parent ")
        if len(ancestors) > 1:
            yield _describe_transform(buffer, frame, ancestors[-1])


def _describe_transform(buffer: TransformBuffer, frame: str, reference: str, relation: str = "") -> str:
    if isinstance(result := buffer.look_up_transform(frame, reference), Transform):
        return f"{frame!r} is at {format_pose(result.to_pose())} in {relation}{reference!r}."
    if result.is_stale:
        return f"The transform from {reference!r} to {frame!r} is stale: {result.cause!r}."
    return f"There is no transform between {reference!r} and {frame!r}: they are not connected."

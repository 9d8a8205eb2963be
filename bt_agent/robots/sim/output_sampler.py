"""Synthetic outputs that are valid for their types and for the manifest's zones."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping
from functools import cached_property
from itertools import product

from bt_agent.expressions.types import ValueType
from bt_agent.expressions.validation import ValueValidator
from bt_agent.expressions.values import Value
from bt_agent.manifest.manifest import Manifest
from bt_agent.manifest.zones import Zone

LIST_LENGTH = 2
# Grid positions along each side of a zone, ordered from the centre outwards.
FRACTIONS = sorted((step / 20 for step in range(1, 20)), key=lambda fraction: abs(fraction - 0.5))


class OutputSampler:
    def __init__(self, manifest: Manifest) -> None:
        self._manifest = manifest
        self._name_counts: Counter[str] = Counter()

    def apply_manifest(self, manifest: Manifest) -> None:
        self._manifest = manifest
        vars(self).pop("_pose", None)

    def sample_output(self, name: str, declared: ValueType, candidates: Mapping[str, Value]) -> Value:
        """Return the first valid value of: the example, `candidates[name]`, the default, a generated value."""
        for candidate in (declared.example, candidates.get(name), declared.default):
            validator = ValueValidator()
            value = validator.validate_value(candidate, declared, name)
            if candidate is not None and not validator.diagnostics:
                return value
        if declared.enum:
            return declared.enum[0]
        if declared.items:
            length = LIST_LENGTH if declared.max_items is None else min(LIST_LENGTH, declared.max_items)
            return [self.sample_output(name.removesuffix("s"), declared.items, {}) for _ in range(length)]
        match declared.type:
            case "boolean":
                return True
            case "number" | "integer":
                return _sample_number(declared)
            case "pose":
                return dict(self._pose)
            case "object":
                return {key: self.sample_output(key, part, {}) for key, part in declared.field_types.items()}
        if name == "reason":  # By convention, a non-empty `reason` reports a failure.
            return None if declared.optional else ""
        self._name_counts[name] += 1
        return f"{name.removesuffix('_id')}_{self._name_counts[name]}"

    @cached_property
    def _pose(self) -> Mapping[str, Value]:
        """A pose in no forbidden zone, and in as many of the skills' workspaces as possible."""
        zones = self._manifest.zones
        names = dict.fromkeys(skill.safety_limits.workspace for skill in self._manifest.skills.values())
        workspaces = [zones[name] for name in names if name]
        forbidden = [zone for zone in zones.values() if zone.forbidden]
        poses = [pose for zone in workspaces for pose in _generate_grid(zone, 0)]
        poses += [pose for zone in zones.values() for pose in _generate_grid(zone, 1 if zone.forbidden else 0)]

        def score_pose(pose: Mapping[str, Value]) -> tuple[int, int]:
            return -_count_containing_zones(forbidden, pose), _count_containing_zones(workspaces, pose)

        return max(poses, key=score_pose, default={"x": 1.0, "y": 0.0, "z": 0.0, "yaw": 0.0, "frame": "map"})


def _sample_number(declared: ValueType) -> float:
    low = -math.inf if declared.min is None else declared.min
    high = math.inf if declared.max is None else declared.max
    value = low / 2 + high / 2 if math.isfinite(low) and math.isfinite(high) else min(max(1.0, low), high)
    if declared.type == "number":
        return value
    return math.ceil(value) if math.ceil(value) <= high else math.floor(value)


def _count_containing_zones(zones: list[Zone], pose: Mapping[str, Value]) -> int:
    return sum(zone.frame == pose["frame"] and zone.contains_pose(pose) for zone in zones)


def _generate_grid(zone: Zone, margin: float) -> Iterator[dict[str, Value]]:
    """Yield poses across the zone's bounding box, widened on each side by `margin` times its size."""
    xs, ys = zip(*zone.polygon, strict=True) if zone.polygon else (zone.x or (), zone.y or ())
    z = sum(zone.z) / 2 if zone.z else 0.0
    for fractions in product(FRACTIONS, repeat=2):
        x, y = (
            round(min(side) + (max(side) - min(side)) * (fraction + margin * (2 * fraction - 1)), 6)
            for side, fraction in zip((xs, ys), fractions, strict=True)
        )
        yield {"x": x, "y": y, "z": z, "yaw": 0.0, "frame": zone.frame}

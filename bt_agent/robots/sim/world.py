"""The world model derived from a manifest, in which a skill only applies its effects. Other worlds subclass it."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from random import Random
from typing import ClassVar

from bt_agent.expressions.errors import EvaluationError
from bt_agent.expressions.evaluation import get_state_key
from bt_agent.expressions.poses import Pose
from bt_agent.expressions.quantities import attach_units
from bt_agent.expressions.syntax import TRANSFORMS
from bt_agent.expressions.templates import evaluate_template
from bt_agent.expressions.types import ValueType
from bt_agent.expressions.validation import ValueValidator
from bt_agent.expressions.values import Scope, State, Value
from bt_agent.manifest.manifest import Manifest
from bt_agent.manifest.skills import UNCHANGED, Effects, Skill
from bt_agent.robots.protocol import Failure
from bt_agent.robots.sim.frames import SimFrames
from bt_agent.robots.sim.output_sampler import OutputSampler
from bt_agent.robots.sim.svg import SvgShape

type CallResult = Mapping[str, Value] | Failure

# Seconds by interface type. With 0, a loop bounded only by a timeout would never advance the virtual clock.
CALL_DURATIONS = {"action": 0.3, "service": 0.05, "topic": 0.01, "python": 0.05}


class World:
    """`state` holds the true value of each of the manifest's variables."""

    STAGES: ClassVar[Mapping[str, Sequence[str]]] = {}

    def __init__(self, manifest: Manifest, state: State, random: Random) -> None:
        self.manifest = manifest
        self.random = random
        self.state = manifest.get_initial_state() | dict(state)
        self._sampler = OutputSampler(manifest)
        self.frames = SimFrames(manifest)
        self._update_poses(self.state)

    def apply_manifest(self, manifest: Manifest) -> None:
        """Continue under `manifest`. A new variable has its initial value."""
        kept_values = {key: value for key, value in self.state.items() if key in manifest.variables_by_key}
        self.manifest, self.state = manifest, manifest.get_initial_state() | kept_values
        self._sampler.apply_manifest(manifest)
        self.frames.apply_manifest(manifest)
        self._update_poses({})

    def get_ground_truth(self) -> Mapping[str, Value] | None:
        return None

    def get_shapes(self) -> Iterable[SvgShape]:
        """Return the shapes of the top-down view."""
        return ()

    def get_stages(self, skill: Skill) -> Sequence[str]:
        return self.STAGES.get(skill.name, ("starting", "working", "finishing"))

    def get_duration(self, skill: Skill) -> float:
        stages = self.STAGES.get(skill.name)
        return CALL_DURATIONS[skill.interface.type] * (len(stages) if stages else 1)

    def can_halt_others(self, skill: Skill) -> bool:
        return False

    def execute_call(self, skill: Skill, args: Mapping[str, Value], scripted: CallResult) -> CallResult:
        """Complete a call, and return every declared output or the failure. `scripted` overrides the world's model."""
        result = scripted if isinstance(scripted, Failure) else self.simulate_call(skill, args)
        if scripted and not isinstance(scripted, Failure):
            result = scripted if isinstance(result, Failure) else {**result, **scripted}
        if isinstance(result, Failure):
            self.apply_failure(skill, args)
            return result
        candidates = {**self.state, **args}
        outputs = {
            name: result[name] if name in result else self._sampler.sample_output(name, declared, candidates)
            for name, declared in skill.output_schema.items()
        }
        self.apply_success(skill, args, outputs)
        return outputs

    def apply_success(self, skill: Skill, args: Mapping[str, Value], outputs: Scope) -> None:
        """Apply the `effects` of a successful call."""
        scope = _build_scope(skill.output_schema, outputs) | _build_scope(skill.input_schema, args)
        self.frames.apply_motion(skill, args)
        self._apply_effects(skill.effects, scope)

    def apply_failure(self, skill: Skill, args: Mapping[str, Value]) -> None:
        """Apply the `on_failure` effects of a failed or cancelled call."""
        self._apply_effects(skill.on_failure, _build_scope(skill.input_schema, args))

    def set_state(self, values: State) -> None:
        """Change `values` in the world, as a scenario's event does."""
        self.state |= values
        self._update_poses(values)

    def set_frames(self, poses: Mapping[str, Pose | None]) -> None:
        """Move or mute frames, as a scenario does."""
        self.frames.set_poses(poses)
        self._update_poses({})

    def simulate_call(self, skill: Skill, args: Mapping[str, Value]) -> CallResult:
        """Apply this world's model of `skill`, and return the outputs that it determines."""
        return {}

    def inject_failure(self, skill: Skill, args: Mapping[str, Value]) -> Failure:
        """Return the failure that fault injection produces for `skill`."""
        stages = self.get_stages(skill)
        return Failure(f"The simulator made {skill.name} fail.", "injected_failure", stages[len(stages) // 2])

    def update_state(self) -> None:
        """Copy the modelled values into `state`."""

    def _apply_effects(self, effects: Effects, scope: Scope) -> None:
        """Evaluate all `effects` on the state before them. A variable keeps its value if its effect has none."""
        changes, state = {}, self.state | {TRANSFORMS.key: self.frames.buffer.look_up_transform}
        for target, template in effects.items():
            key = get_state_key(target, self.state, scope) or ""
            if template != UNCHANGED and (declared := self.manifest.variables_by_key.get(key)):
                with suppress(EvaluationError):
                    value = evaluate_template(template, state, scope)
                    changes[key] = ValueValidator().validate_value(value, declared, key)
        self.state |= changes
        self.update_state()
        self._update_poses(changes)

    def _update_poses(self, changes: State) -> None:
        """Move the frame of each variable in `changes` that is read from tf, and then read all such variables."""
        for key, source in self.manifest.tf_sources.items():
            if pose := changes.get(key):
                self.frames.move_frame(source.child_frame, {"frame": source.frame} | pose)
        for key, pose in self.frames.read_poses().items():
            if pose:
                self.state[key] = pose
            else:
                self.state.pop(key, None)


def _build_scope(schema: Mapping[str, ValueType], values: Scope) -> dict[str, Value]:
    """Return each value of `schema` with its declared units. An omitted one is null."""
    return {name: attach_units(values.get(name), declared) for name, declared in schema.items()}

"""Load an evaluation suite: goals or trees, each with a scenario and its expected outcome."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, PlainValidator, model_validator

from bt_agent.diagnostics import Diagnostic, InvalidError, UnreadableFileError, suggest_name
from bt_agent.documents.model import Location, StrictModel, parse_model
from bt_agent.documents.reader import read_bytes, read_document
from bt_agent.evaluation.expectation import CallPattern, Expectation
from bt_agent.evaluation.patterns import normalise_pattern
from bt_agent.expressions.syntax import Expression
from bt_agent.expressions.types import ValueType
from bt_agent.expressions.values import Value
from bt_agent.manifest.loader import load_manifest
from bt_agent.manifest.manifest import Manifest
from bt_agent.manifest.names import resolve_names
from bt_agent.manifest.skills import OneOrMany
from bt_agent.manifest.type_checker import ConditionChecker
from bt_agent.robots.sim.scenario import Scenario, ScenarioChecker
from bt_agent.tree.files import is_xml, load_tree
from bt_agent.tree.formats.parser import parse_tree
from bt_agent.tree.tree import Tree


def _check_goal(goal: Any) -> str:
    if not isinstance(goal, str) or not goal.strip():
        raise ValueError(f"goal must be a non-empty string, not {goal!r}")
    return goal


class Case(Scenario):
    """A `goal` for the model, or a `tree`. `reference` is a tree that meets `expect`; no model sees it."""

    short_form_types = ("string",)

    goal: Annotated[str | None, PlainValidator(_check_goal, json_schema_input_type=str)] = None
    tree: Value = None  # Once loaded: a `Tree`, or the path of an XML file, which is read with the agent's library.
    inputs: dict[str, Value] = Field(default_factory=dict)
    name: str = ""
    kind: str = ""
    expect: Expectation = Field(default_factory=Expectation)
    reference: Value = None

    @classmethod
    def expand_short_form(cls, data: Any) -> Any:
        return {"goal": data} if isinstance(data, str) else data

    @model_validator(mode="after")
    def _check_task(self) -> Self:
        if (self.goal is None) == (self.tree is None):
            raise ValueError("A case needs either goal or tree. Give exactly one")
        if self.inputs and self.tree is None:
            raise ValueError("inputs applies only to a tree. Remove it")
        if self.reference is not None and self.goal is None:
            raise ValueError("reference applies only to a goal. Remove it")
        return self

    @property
    def label(self) -> str:
        return self.name or self.goal or ""

    @property
    def can_run_without_model(self) -> bool:
        return self.tree is not None or self.reference is not None


class SuiteFile(StrictModel):
    """Cases to run in the simulator. Paths start at the directory of this file."""

    version: Literal[1] = 1
    description: str = ""
    manifest: str | None = None
    library: Annotated[list[str], OneOrMany] = Field(default_factory=list)
    cases: list[Case] = Field(min_length=1)


@dataclass(frozen=True)
class Suite:
    manifest: Manifest
    cases: list[Case]
    library: Sequence[Path] = ()


def load_suite(path: str | Path, manifest: str | Path | None = None) -> Suite:
    """Load the suite at `path`, and validate it against `manifest`, or else the manifest that it names."""
    path, file = Path(path), str(path)
    document = read_document(path)
    parsed = parse_model(SuiteFile, document, file)
    if manifest is None and parsed.manifest is None:
        raise InvalidError(Diagnostic("syntax", "The suite names no manifest. Give one with -m.", file, 1))
    sibling_path = path.parent / str(parsed.manifest)
    loaded_manifest = load_manifest(manifest or (sibling_path if sibling_path.suffix else str(parsed.manifest)))
    checker = _CaseChecker(loaded_manifest, document, path)
    cases = [checker.normalise_case(case, index) for index, case in enumerate(parsed.cases)]
    if checker.diagnostics:
        raise InvalidError(*dict.fromkeys(checker.diagnostics))
    return Suite(loaded_manifest, cases, [path.parent / directory for directory in parsed.library])


class _CaseChecker(ScenarioChecker):
    """Collects the errors that would make a case fail with any planner."""

    def __init__(self, manifest: Manifest, document: Value, path: Path) -> None:
        super().__init__(manifest, document, str(path))
        self._path = path

    def normalise_case(self, case: Case, index: int) -> Case:
        location = ("cases", index)
        update: dict[str, Value] = {}
        if case.reference is not None:
            self._load_tree(case.reference, (*location, "reference"))
        if case.tree is not None:
            is_path = isinstance(case.tree, str)
            update["name"] = case.name or f"{case.tree if is_path else 'tree'} (case {index + 1})"
            update["tree"] = self._load_tree(
                self._path.parent / case.tree if is_path else case.tree, (*location, "tree")
            )
        if "expect" in case.model_fields_set:
            update["expect"] = self._normalise_expectation(case.expect, (*location, "expect"))
            alternatives = case.expect.alternatives
            if any(item.allowed for item in alternatives) and not any(item.strict for item in alternatives):
                message = "allowed has no effect without strict. Add strict: true."
                self.add_error("syntax", message, (*location, "expect", "allowed"))
        return self.normalise_scenario(case, location).model_copy(update=update)

    def _load_tree(self, source: Value, location: Location) -> Tree | Path | None:
        try:
            if not isinstance(source, Path):
                return parse_tree(source, str(self._path))
            if not is_xml(source):
                return load_tree(source)
            read_bytes(source)
        except UnreadableFileError as error:
            self.add_error("syntax", f"{source}: {error.diagnostics[0].message}", location)
        except InvalidError as error:
            if isinstance(source, Path):
                self.diagnostics += error.diagnostics
            else:
                self.add_errors(error.diagnostics, location)
        return source if isinstance(source, Path) else None

    def _normalise_expectation(self, expect: Expectation, location: Location) -> Expectation:
        if expect.world is not None and self.manifest.simulator is None:
            message = f"{self.manifest.robot} has no simulator with a world of its own. Use state."
            self.add_error("syntax", message, (*location, "world"))
        for name in expect.counts:
            self.find_skill(name, (*location, "counts", name))
        update: dict[str, Value] = {
            "state": expect.state and self._resolve_condition(expect.state, (*location, "state")),
            "calls": [
                tuple(self._normalise_call(pattern, (*location, "calls", index)) for pattern in group)
                for index, group in enumerate(expect.calls)
            ],
            "any_of": [
                self._normalise_expectation(alternative, (*location, "any_of", index))
                for index, alternative in enumerate(expect.any_of)
            ],
        }
        for key in ("allowed", "forbidden"):
            patterns = enumerate(getattr(expect, key))
            update[key] = [self._normalise_call(pattern, (*location, key, index)) for index, pattern in patterns]
        for key in ("world", "outputs"):
            update[key] = {
                name: self._normalise_value(pattern, None, name, (*location, key, name))
                for name, pattern in (getattr(expect, key) or {}).items()
            }
        return expect.model_copy(update={key: update[key] for key in update.keys() & expect.model_fields_set})

    def _resolve_condition(self, condition: Expression, location: Location) -> Expression:
        condition = resolve_names(condition, self.manifest.state, ())
        checker = ConditionChecker(self.manifest, lambda _: None)
        checker.check_condition(condition)
        self.add_errors(checker.diagnostics, location)
        return condition

    def _normalise_call(self, pattern: CallPattern, location: Location) -> CallPattern:
        if not (skill := self.find_skill(pattern.skill, location)):
            return pattern
        schema = skill.input_schema
        for name in (name for name in pattern.args if name not in schema):
            self.add_error("unknown_argument", f"{skill.name} takes no {name}; {suggest_name(name, schema)}", location)
        args = {
            name: self._normalise_value(value, schema.get(name), name, location) for name, value in pattern.args.items()
        }
        return replace(pattern, args=args)

    def _normalise_value(self, pattern: Value, declared: ValueType | None, label: str, location: Location) -> Value:
        try:
            return normalise_pattern(pattern, declared, label)
        except ValueError as error:
            self.add_error("wrong_type", str(error), location)
            return pattern

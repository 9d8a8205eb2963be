"""Check the arguments of skill calls, and share one `GroundCall` between the calls that have equal ones."""

from bt_agent.expressions.values import Scope
from bt_agent.manifest.manifest import Manifest
from bt_agent.manifest.skills import Skill
from bt_agent.safety.analysis.ground_calls import ConstraintIndex, GroundCall
from bt_agent.safety.analysis.ir import IRNode, get_argument_name
from bt_agent.safety.analysis.operands import check_arguments, report_value_error
from bt_agent.safety.analysis.symbol_table import SymbolTable
from bt_agent.safety.checks import build_call_scope
from bt_agent.safety.symbolic_values import ANY_VALUE, NON_NULL_VALUE, to_symbolic
from bt_agent.safety.zones import ZoneChecker


class GroundCallBuilder:
    """`calls` has the calls that the current iteration of inlining uses, by their skill and arguments."""

    def __init__(self, manifest: Manifest) -> None:
        self.calls: dict[str, GroundCall] = {}
        self._manifest, self._constraints = manifest, ConstraintIndex(manifest)
        self._all_calls: dict[str, GroundCall] = {}
        self._constant_keys: dict[str, str] = {}  # For the valid calls without placeholders, by their text.

    def build_call(self, node: IRNode, args: Scope, skill: Skill, symbols: SymbolTable) -> tuple[GroundCall, int]:
        """Return the call, and the length of the text of its arguments."""
        source = "" if args and symbols.summary.get_placeholders(args) else f"{skill.name}{args}"
        if (key := self._constant_keys.get(source)) is None:
            key = self._check_call(node, args, skill, symbols, source)
        call = self.calls[key] = self._all_calls[key]
        return call, len(key)

    def _check_call(self, node: IRNode, args: Scope, skill: Skill, symbols: SymbolTable, source: str) -> str:
        manifest = self._manifest
        values, errors, symbolic_types = check_arguments(node, symbols, args, skill.input_schema)
        invalid = set(map(get_argument_name, errors))
        zone_checker = ZoneChecker(manifest, skill, manifest.static_transforms.look_up_transform)
        values = zone_checker.check_arguments({name: value for name, value in values.items() if name not in invalid})
        if not (symbolic_types or invalid):
            zone_checker.check_motion(values)
        deferred_checks = zone_checker.transform_errors if manifest.uses_tf else []  # The gate may have the transforms.
        zone_checker.diagnostics += [] if deferred_checks else zone_checker.transform_errors[:1]
        for error in zone_checker.diagnostics:
            report_value_error(node, error, args, symbols)
        scope = to_symbolic(build_call_scope(skill, values))
        scope |= dict.fromkeys(invalid & skill.input_schema.keys(), ANY_VALUE)
        scope |= dict.fromkeys(scope.keys() & map(get_argument_name, deferred_checks), NON_NULL_VALUE)
        for name in symbolic_types.keys() & scope.keys():
            is_non_null = all(each and not each.optional for each in symbolic_types[name])
            if is_non_null or not skill.input_schema[name].optional:
                scope[name] = NON_NULL_VALUE
        if (key := f"{skill.name}{scope}") not in self._all_calls:
            is_rejectable = bool(
                symbolic_types or deferred_checks or (manifest.zones and manifest.find_id_inputs(skill))
            )
            self._all_calls[key] = GroundCall(manifest, self._constraints, skill, scope, is_rejectable)
        if source and not (errors or zone_checker.diagnostics):
            self._constant_keys[source] = key
        return key

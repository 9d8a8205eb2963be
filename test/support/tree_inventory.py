"""What a linked tree and the library trees that it calls contain: their forms, and their data dependencies."""

from functools import cached_property

from bt_agent.expressions import syntax
from bt_agent.expressions.quantities import get_units
from bt_agent.expressions.templates import Formula, find_terms, to_template
from bt_agent.expressions.values import Reference
from bt_agent.tree.nodes import Call, ForEach, Let, get_condition_fields, get_template_fields

NODE_FORMS = {"wait_until": "wait_until", "while": "while", "state_machine": "state_machine", "run": "subtree input"}
TERM_FORMS = {
    syntax.Arithmetic: "arithmetic",
    syntax.FunctionCall: "function",
    syntax.Conditional: "conditional",
    syntax.IndexAccess: "index",
    syntax.Comprehension: "comprehension",
    syntax.Interpolation: "interpolation",
}
OTHER_FORMS = ("units", "accumulator", "state as a value", "last_failure", "time", "formula in a skill", "until")
FORMS = (
    *TERM_FORMS.values(),
    *OTHER_FORMS,
    *NODE_FORMS.values(),
    "memory",
    "polled condition",
    "accumulator known by range",
)


class TreeInventory:
    def __init__(self, tree, manifest, library):
        self._manifest = manifest
        self.nodes, self.callees = [*tree.root.walk_subtree()], {}
        for node in self.nodes:
            if node.key in library and node.key not in self.callees:
                self.callees[node.key] = library[node.key]
                self.nodes += library[node.key].root.walk_subtree()
        self.skills = {node.key: manifest.skills[node.key] for node in self.nodes if node.key in manifest.skills}

    @cached_property
    def read_names(self):
        """The names that a node, or a precondition or invariant of a skill, reads."""
        conditions = [each for skill in self.skills.values() for each in (*skill.preconditions, *skill.invariants)]
        return find_names([*map(get_templates, self.nodes), *map(to_template, conditions)])

    @cached_property
    def computed_state(self):
        """The state variables that an effect computes. Only their uses in the tree's formulas are left to the gate."""
        effects = (effect for skill in self.skills.values() for effect in skill.effects.items())
        return {target.name for target, template in effects if isinstance(template, Formula)}

    @cached_property
    def range_only_names(self):
        """The counters that a loop with no count can update, and the lists that grow in a loop or over three times."""
        updates = find_updates(self.nodes)
        names = {name for name, is_list in updates if is_list and updates.count((name, True)) > 3}
        for node in self.nodes:
            callee_nodes = self.callees[node.key].root.walk_subtree() if node.key in self.callees else ()
            if loops := [each for each in (node, *callee_nodes) if each.repeats_children]:
                is_uncounted = any(loop.can_preempt or "forever" in get_templates(loop) for loop in loops)
                names |= {name for name, is_list in find_updates(node.walk_subtree()) if is_list or is_uncounted}
        return names - {name for tree in self.callees.values() for name in tree.memory}

    @cached_property
    def symbolic_names(self):
        """The names whose values docs/safety.md leaves to the gate. The analysis is flow-insensitive."""
        names = {"time", "last_failure", "spotted", *self.range_only_names}
        names |= {name for name, variable in self._manifest.state.items() if variable.is_sensed}
        names |= {name for node in self.nodes if isinstance(node, Call) for name in node.bound_names}
        flows = [(target, find_names(template)) for node in self.nodes for target, template in self._find_flows(node)]
        while added := {target for target, sources in flows if sources & (names | self.computed_state)} - names:
            names |= added
        return names

    @cached_property
    def forms(self):
        """The members of FORMS that occur."""
        forms = {NODE_FORMS.get(node.kind) for node in self.nodes}
        for term in find_terms([*map(get_templates, self.nodes)]):
            forms.add(term.name if isinstance(term, syntax.BuiltinVariable) else TERM_FORMS.get(type(term)))
            forms.add("units" if isinstance(term, syntax.Constant) and get_units(term.value) else None)
        values = [node.args for node in self.nodes if isinstance(node, Call)]
        predicates = {
            "accumulator": bool(find_updates(self.nodes)),
            "accumulator known by range": bool(self.range_only_names),
            "state as a value": any(isinstance(term, syntax.Variable) for term in find_terms(values)),
            "formula in a skill": bool(self.computed_state),
            "until": any(isinstance(node, ForEach) and node.until for node in self.nodes),
            "memory": any(tree.memory for tree in self.callees.values()),
            "polled condition": bool(self.skills.keys() & {"probe", "inspect"}),
        }
        return forms - {None} | {form for form, occurs in predicates.items() if occurs}

    def _find_flows(self, node):
        """Return `(name, template)` for each name that `node` computes from a template."""
        if isinstance(node, Let):
            return node.values.items()
        if isinstance(node, ForEach):
            return [(node.item, node.items)]
        if node.key in self.callees:
            return node.args.items()
        skill = self.skills.get(node.key)
        return [(target.name, node.args) for target in skill.effects] if skill else []


def get_templates(node):
    """Return the arguments, settings and conditions of `node` itself."""
    conditions = (getattr(node, field) for field in get_condition_fields(type(node)))
    templates = [getattr(node, field) for field in get_template_fields(type(node))]
    return templates + [to_template(condition) for condition in conditions if condition is not None]


def find_updates(nodes):
    """Return `(name, is_list)` for each name that a `let` among `nodes` computes from itself."""
    return [
        (name, any(isinstance(term, syntax.ListLiteral) for term in find_terms(template)))
        for node in nodes
        if isinstance(node, Let)
        for name, template in node.values.items()
        if name in find_names(template)
    ]


def find_names(template):
    name_classes = Reference | syntax.Variable | syntax.BuiltinVariable
    return {term.name for term in find_terms(template) if isinstance(term, name_classes)}

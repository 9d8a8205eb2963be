"""Random trees in which the plant can identify the leaf behind each command.

A call carries its leaf's id as the argument `leaf`. A setpoint's value is unique to its leaf.
"""

from test.support.plant.amounts import AmountGenerator
from test.support.plant.manifests import CONDITION_SKILLS, RELATIVE_SKILLS, SENSORS, SETPOINTS, STATIONS, Condition
from test.support.plant.nodes import LOOP_KINDS, REACTIVE_KINDS, Node
from test.support.plant.units import SPEED_UNITS, format_quantity

# Concurrent branches never share a name, since a skill holds itself as a resource. `grip` denotes the gripper.
STEP_WEIGHTS = dict.fromkeys((*SETPOINTS, *RELATIVE_SKILLS, "point", "scan", "beep"), 1)
STEP_WEIGHTS |= {"speed": 4, "flow": 2, "move": 2, "grip": 2}
TARGETS = (*STEP_WEIGHTS, "measure", *CONDITION_SKILLS)
KIND_WEIGHTS = {"sequence": 5, "fallback": 3, "parallel": 2, "race": 3, "timeout": 3, "guard": 3, "ensure": 4, "if": 1}
KIND_WEIGHTS |= dict.fromkeys((*REACTIVE_KINDS, *LOOP_KINDS, "optional", "invert", "library"), 1)
KIND_WEIGHTS |= {"wait_until": 2, "poll": 3, "state_machine": 2, "for_each": 2}


class TreeGenerator:
    """Leaf ids start above `first_id`, so that the trees of one case share none."""

    def __init__(self, rng, specification, first_id):
        self._rng = rng
        self._setpoints = specification.setpoints
        self._last_id = first_id
        self._amounts = AmountGenerator(rng, specification, self._allocate_id)

    def generate_tree(self, depth):
        unknown = [name for name, setpoint in self._setpoints.items() if "initial" not in setpoint.keys]
        children = [*map(self._build_stop, unknown), self._generate_node(depth, TARGETS)]
        if self._rng.random() < 0.6:
            # A later call shows what the first subtree left behind.
            children[-1] = Node("optional", children[-1:])
            children.append(self._generate_step(TARGETS))
        return Node("sequence", children)

    def _generate_node(self, depth, targets):
        if depth <= 0 or not targets:
            return self._generate_step(targets)
        node = self._generate_control_node(depth, targets)
        if node.kind != "library" and self._rng.random() < 0.15:
            node.wrapper = f"wrapper_{self._allocate_id()}"
        return node

    def _generate_control_node(self, depth, targets):
        rng = self._rng

        def generate_child(child_targets=targets):
            return self._generate_node(depth - rng.choice([1, 1, 2]), child_targets)

        match kind := rng.choices(list(KIND_WEIGHTS), KIND_WEIGHTS.values())[0]:
            case "sequence" | "fallback":
                first = [Node("check", value=self._generate_condition())] if rng.random() < 0.2 else []
                return Node(kind, [*first, generate_child(), generate_child()])
            case "parallel" | "race":
                shuffled = rng.sample(targets, len(targets))
                branch_count = rng.choice([1, 2, 2, 3])
                children = [generate_child(shuffled[index::branch_count]) for index in range(branch_count)]
                return Node(kind, children + ([self._generate_wait()] if branch_count == 1 else []))
            case "timeout":
                seconds = round(rng.uniform(0.01, 0.4), 3)
                return Node(kind, [generate_child()], seconds, fields=self._generate_duration("seconds", seconds))
            case "guard":
                return Node(kind, [generate_child()], self._generate_condition())
            case "if":
                return Node(kind, [generate_child(), generate_child()], self._generate_condition())
            case "ensure":
                return Node(kind, [generate_child(), generate_child()])
            case "reactive_sequence":
                first = Node("check", value=self._generate_condition())
                if rng.random() < 0.6:
                    return Node(kind, [first, generate_child()])
                recovery = Node("fallback", [first, self._generate_step(targets)])
                return Node("timeout", [Node(kind, [recovery, generate_child()])], 1.0)
            case "reactive_fallback":
                return Node(
                    kind, [Node("check", value=self._generate_condition().negate_condition()), generate_child()]
                )
            case "poll":
                if not (names := [name for name in targets if name in CONDITION_SKILLS]):
                    return generate_child()
                poll = Node(kind, value={"leaf": f"leaf_{self._allocate_id()}"}, name=rng.choice(names))
                child = generate_child([name for name in targets if name != poll.name])
                if rng.random() < 0.7:
                    return Node("reactive_sequence", [poll, child])
                return Node("reactive_fallback", [Node("invert", [poll]), child])
            case "wait_until":
                condition = Condition(rng.choice(("person", *SENSORS)), is_active=rng.random() < 0.6)
                timeout = rng.choice([0, 0.3, 1.0, 1.0])
                wait = Node(
                    kind, value=timeout, condition=condition, fields=self._generate_duration("timeout", timeout)
                )
                return Node(rng.choice(["sequence", "sequence", "fallback"]), [wait, generate_child()])
            case "while":
                return Node(kind, [generate_child()], rng.choice([1, 2, 3]), condition=self._generate_condition())
            case "for_each" if rng.random() < 0.6:
                condition = rng.choice([self._generate_condition(), self._generate_condition().negate_condition()])
                return Node(kind, [generate_child()], 2, condition=condition)
            case "state_machine":
                count = rng.choice([2, 2, 3])
                choices = [*range(count), "succeeded", "failed"]
                transitions = [rng.sample([(index + 1) % count, rng.choice(choices)], 2) for index in range(count)]
                transitions[-1][0] = rng.choice(["succeeded", transitions[-1][0]])
                children = [generate_child() for _ in range(count)]
                return Node(kind, children, transitions, fields={"max_transitions": rng.choice([1, 2, 3])})
            case "library":
                return Node(kind, [generate_child()], name=f"subtree_{self._allocate_id()}")
            case _:
                return Node(kind, [generate_child()], 2 if kind in LOOP_KINDS else None)

    def _generate_step(self, targets):
        rng = self._rng
        if not (steps := [target for target in targets if target in STEP_WEIGHTS]):
            return self._generate_wait()
        name = rng.choices(steps, [STEP_WEIGHTS[step] for step in steps])[0]
        if name in RELATIVE_SKILLS:
            return self._amounts.generate_step(name, can_measure="measure" in targets)
        if name == "grip":
            names = rng.choice([["grip", "carry"], ["grip", "carry"], ["grip", "release", "carry"], ["release"]])
            return Node("sequence", [self._generate_call(name) for name in names])
        if name not in SETPOINTS:
            return self._generate_call(name)
        levels = rng.choice([[1], [1], [1], [1, 2], [1, 2], [1, 2, 3], [2]])
        children = [self._build_set(name, level) for level in levels]
        if len(children) > 1 and rng.random() < 0.4:  # Long enough for a driver to restart within the ramp.
            children.insert(-1, Node("wait", value=0.6))
        if rng.random() < 0.8:
            skills = [target for target in targets if target not in SETPOINTS]
            children.append(self._generate_step(skills) if rng.random() < 0.5 else self._generate_wait())
        if self._setpoints[name].stop_value is not None and rng.random() < 0.25:
            children.append(self._build_stop(name))
        return Node("sequence", children)

    def _generate_call(self, name):
        arguments = {"leaf": f"leaf_{self._allocate_id()}"}
        if name == "point":
            arguments["station"] = self._rng.choice(list(STATIONS))
        return Node("call", value=arguments, name=name)

    def _generate_wait(self):
        seconds = self._rng.choice([0.05, 0.2, 0.3, 0.8])
        return Node("wait", value=seconds, fields=self._generate_duration("seconds", seconds))

    def _generate_duration(self, key, seconds):
        return self._rng.choice([{}, {}, {key: f"{seconds * 1000:g} ms"}, {key: f"${{2 * {seconds * 500:g} ms}}"}])

    def _generate_condition(self):
        """Most conditions hold at the start."""
        return Condition(self._rng.choice(("person", *SENSORS)), is_active=self._rng.random() < 0.15)

    def _build_set(self, name, level):
        step = (self._setpoints[name].max_delta or 0.3) - 0.03
        value = round(level * step + self._allocate_id() * 1e-5, 5)
        units = {"m/s": list(SPEED_UNITS), "m": ["cm", "mm"]}.get(self._setpoints[name].keys.get("units"))
        fields = (
            {"value": format_quantity(value, self._rng.choice(units))} if units and self._rng.random() < 0.4 else {}
        )
        return Node("set", value=value, name=name, fields=fields)

    def _build_stop(self, name):
        return Node("set", value=self._setpoints[name].stop_value, name=name)

    def _allocate_id(self):
        self._last_id += 1
        return self._last_id

"""Seeded trees, small enough to run and varied enough to use every kind of node."""

import itertools

from test.support.formula_generator import FormulaGenerator
from test.support.manifest_generator import LOCATIONS, RANDOM_SKILL_COUNT, generate_condition

SPEEDS = [0, 0.1, 0.3, 0.4, 0.6]
# All within `max_delta` of each other, so that only `avoid` can reject a tree that sets them.
LOW_SPEEDS = [0, 0.1, 0.2, 0.3]
# The stop value is 2, and not the initial value.
BRAKE_LEVELS = [0, 1, 2]


class TreeGenerator:
    """Generates trees for one manifest. `library` has the documents of the trees that they may call."""

    ensure_weight = 1

    def __init__(self, rng, document):
        self.rng, self.skills = rng, document["skills"][:RANDOM_SKILL_COUNT]
        self.library = {}
        self.generate_library()

    def generate_library(self):
        self.reset_scope("$where")
        self.add_library_tree("helper", self.generate_node(3), inputs={"where": "place"})

    def add_library_tree(self, name, root, **header):
        self.library[name] = {"name": name, **header, "root": root}

    def reset_scope(self, *location_references):
        self.location_references, self.symbolic_atoms = [*location_references], ["battery > 20", "lamp"]

    def generate_tree(self, size):
        self.reset_scope()
        if self.rng.random() < 0.8:
            return self.generate_node(size)
        self.symbolic_atoms += ["$first.found", "$first.found", "$flag"]
        self.location_references.append("$chosen")
        bindings = {"flag": False, "chosen": self.rng.choice(LOCATIONS)}
        return {"sequence": [{"look": {}, "as": "first"}, {"let": bindings}, self.generate_node(size)]}

    def generate_condition(self):
        return generate_condition(self.rng, self.rng.choice([None, *self.location_references]), self.symbolic_atoms)

    def generate_leaf(self):
        rng, sample = self.rng, self.rng.random()
        location = rng.choice([*LOCATIONS, *self.location_references * 3])
        if sample < 0.55:
            skill = rng.choice(self.skills)
            return {skill["name"]: {"place": location} if skill["input_schema"] else {}}
        if sample < 0.67:
            return {"speed": {"value": rng.choice(SPEEDS)}}
        if sample < 0.82:
            return {"check": self.generate_condition()}
        others = [{"wait": rng.choice([1, 4])}, {"look": {}, "as": "seen"}, {"look": {}, "as": "seen"}]
        others += [{"achieve": rng.choice(["a", "not b", "at == 'hall'"])}] * (rng.random() < 0.3)
        others += [{"helper": {"where": location}}] * ("helper" in self.library)
        others += [{"let": {"flag": True}}, {"let": {"chosen": location}}, {"let": {"chosen": "the yard"}}] * (
            "$flag" in self.symbolic_atoms
        )
        return (
            rng.choice(others)
            if sample < 0.98
            else {"sequence": [self.generate_optional_look(), {"use": {"tag": "$seen.tag"}}]}
        )

    def generate_optional_look(self):
        look = {"look": {}, "as": "seen"}
        return self.rng.choice(
            [look, {"optional": look}, {"if": {"condition": self.generate_condition(), "then": look}}]
        )

    def generate_node(self, size):
        """Return a node with about `size` leaves."""
        rng = self.rng
        if size == 1 and rng.random() < 0.75:
            return self.generate_leaf()
        if size == 1 or rng.random() < 0.25:
            return self.generate_decorator(size)
        return self.generate_composite(self.generate_children(size))

    def generate_children(self, size):
        count = 3 if size > 2 and self.rng.random() < 0.4 else 2
        boundaries = [0, *sorted(self.rng.sample(range(1, size), count - 1)), size]
        return [self.generate_node(end - start) for start, end in itertools.pairwise(boundaries)]

    def generate_composite(self, children):
        rng = self.rng
        kinds = ["sequence"] * 5 + ["fallback"] * 3 + ["parallel", "race", "reactive_sequence", "reactive_fallback"]
        kind = rng.choice(kinds + ["if", *["ensure"] * self.ensure_weight] * (len(children) == 2))
        if kind == "if":
            return {"if": {"condition": self.generate_condition(), "then": children[0], "else": children[1]}}
        return {"ensure": {"do": children[0], "finally": children[1]}} if kind == "ensure" else {kind: children}

    def generate_decorator(self, size):
        rng = self.rng
        kind = rng.choice(["optional", "optional", "invert", "retry", "repeat", "timeout", "guard", "if", "for_each"])
        if kind == "for_each":
            self.location_references.append("$item")
            body = self.generate_node(size)
            self.location_references.pop()
            return {kind: {"item": "item", "in": rng.sample([*LOCATIONS, "the hall"], 2), "do": body}}
        body = self.generate_node(size)
        if kind in ("retry", "repeat") and rng.random() < 0.15:
            return {"timeout": {"seconds": 0.025, "do": {kind: {"times": "forever", "do": body}}}}
        if kind in ("optional", "invert"):
            return {kind: body}
        if kind == "if":
            return {kind: {"condition": self.generate_condition(), "then": body}}
        if kind == "guard":
            return {kind: {"while": self.generate_condition(), "do": body}}
        return {kind: {"seconds": rng.choice([3, 15]), "do": body} if kind == "timeout" else {"times": 2, "do": body}}


class ExtendedTreeGenerator(TreeGenerator):
    """Also generates `wait_until`, `while`, `until`, `state_machine`, subtree inputs and polled conditions."""

    # The `run` nodes that the tree being generated may use.
    runs = ()

    def generate_library(self):
        super().generate_library()
        self.reset_scope()
        self.runs = [{"run": "$body"}]
        self.add_library_tree("decorate", self.generate_node_with_run(), inputs={"body": "node"})
        self.runs = [{"run": "${children[0]}"}, {"run": "${children[1]}"}, {"run": "${children[-1]}"}]
        inputs = {"children": {"type": "list", "items": "node"}}
        run_each = {"for_each": {"item": "index", "in": "$children", "do": {"run": "${children[index]}"}}}
        self.add_library_tree("combine", self.rng.choice([run_each, self.generate_node_with_run()]), inputs=inputs)
        self.runs = ()
        advance = {"let": {"turn": "${(turn + 1) % len(children)}"}}
        root = {"ensure": {"do": {"run": "${children[turn % len(children)]}"}, "finally": advance}}
        self.add_library_tree("alternate", root, inputs=inputs, memory={"turn": {"type": "integer", "default": 0}})

    def generate_node_with_run(self):
        while "'run'" not in str(root := self.generate_node(self.rng.choice([1, 2]))):
            continue
        return root

    def generate_leaf(self):
        rng = self.rng
        if self.runs and rng.random() < 0.7:
            return rng.choice(self.runs)
        if rng.random() > 0.12:
            return super().generate_leaf()
        wait = {"condition": self.generate_condition()}
        if rng.random() < 0.2:
            return {"timeout": {"seconds": 3, "do": {"wait_until": wait}}}
        return {"wait_until": wait | {"timeout": rng.choice([0, 2, 5])}}

    def generate_decorator(self, size):
        rng = self.rng
        match rng.choice([None] * 6 + ["while", "while", "until", "decorate", "poll"]):
            case "while":
                return self.bound_loop("while", "max_iterations", self.generate_while(size))
            case "until":
                self.location_references.append("$item")
                loop = {"item": "item", "in": rng.sample(LOCATIONS, 2), "do": self.generate_node(size)}
                loop["until"] = self.generate_condition()
                self.location_references.pop()
                return {"for_each": loop}
            case "decorate" if "decorate" in self.library:
                return {"decorate": {"body": self.generate_node(size)}}
            case "poll":
                kind = rng.choice(["reactive_sequence", "reactive_sequence", "reactive_fallback"])
                return {kind: [self.generate_polled_condition(), self.generate_node(size)]}
        return super().generate_decorator(size)

    def generate_while(self, size):
        return {"condition": self.generate_condition(), "do": self.generate_node(size)}

    def generate_composite(self, children):
        rng = self.rng
        match rng.choice([None] * 10 + ["state_machine", "state_machine", "combine", "alternate"]):
            case "state_machine":
                return self.generate_state_machine(children)
            case "combine" if "combine" in self.library:
                return {"combine": {"children": children}}
            case "alternate" if "alternate" in self.library:
                return {"repeat": {"times": len(children), "do": {"alternate": {"children": children}}}}
        return super().generate_composite(children)

    def generate_state_machine(self, children):
        """An acyclic machine needs no `max_transitions`."""
        rng, names = self.rng, [f"state_{index}" for index in range(len(children))]
        is_acyclic, states = rng.random() < 0.4, {}
        for index, child in enumerate(children):
            targets = [*(names[index + 1 :] if is_acyclic else names), "succeeded", "failed"]
            transitions = {key: rng.choice(targets) for key in ("on_success", "on_failure") if rng.random() < 0.6}
            if index + 1 < len(names):
                transitions[rng.choice(["on_success", "on_failure"])] = names[index + 1]
            states[names[index]] = {"do": child, **transitions}
        machine = {"initial": names[0], "states": states}
        return (
            {"state_machine": machine} if is_acyclic else self.bound_loop("state_machine", "max_transitions", machine)
        )

    def bound_loop(self, kind, bound_key, fields):
        if self.rng.random() < 0.15:
            return {"timeout": {"seconds": 0.025, "do": {kind: fields}}}
        return {kind: fields | {bound_key: self.rng.choice([0, 1, 2, 2, 3, 3])}}

    def generate_polled_condition(self):
        read = {"sequence": [{"probe": {}, "as": "polled"}, {"check": "$polled.found"}]}
        options = [{"probe": {}}, {"inspect": {}}, {"invert": {"probe": {}}}, read]
        return self.rng.choice(options + [{"decorate": {"body": {"probe": {}}}}] * ("decorate" in self.library))


class FormulaTreeGenerator(ExtendedTreeGenerator):
    """Also generates formulas, in arguments, bindings, settings and conditions."""

    def generate_library(self):
        rng = self.rng
        super().generate_library()
        self.reset_scope()
        self.formulas.names["length"].append("span")
        span = {"type": "number"} | rng.choice([{}, {"units": "cm"}, {"units": "m"}])
        root = {"sequence": [self.generate_formula_call(), {"let": {"half": "${span / 2}"}}]}
        outputs = {"half": rng.choice(["$half", {"type": "number", "units": "mm"}])}
        self.add_library_tree("advance", root, inputs={"span": span}, outputs=outputs)
        self.reset_scope()
        self.formulas.names["integer"] += ["visits"] * 3
        root = {"sequence": [self.generate_formula_call(), {"let": {"visits": "${min(visits + 1, 3)}"}}]}
        self.add_library_tree("tally", root, memory={"visits": {"type": "integer", "min": 0, "max": 3, "default": 0}})

    def reset_scope(self, *location_references):
        super().reset_scope(*location_references)
        self.formulas = FormulaGenerator(self.rng)
        self.location_references += self.rng.choice([[], ["${at}"], ["${'dock' if a else 'hall'}"]])

    def generate_tree(self, size):
        self.reset_scope()
        setup = [{"let": self.formulas.declare_variables()}]
        if self.rng.random() < 0.3:
            self.formulas.declare_outputs("found")
            setup.append({"survey": {}, "as": "found"})
        return {"sequence": [*setup, self.generate_node(size)]}

    def generate_condition(self):
        if self.rng.random() < 0.6:
            return self.formulas.generate_condition()
        references = [reference for reference in self.location_references if "{" not in reference]
        return generate_condition(self.rng, self.rng.choice([None, *references]), self.symbolic_atoms)

    def generate_leaf(self):
        rng, formulas, sample = self.rng, self.formulas, self.rng.random()
        if sample < 0.35 or self.runs:
            return super().generate_leaf()
        if sample < 0.55 and formulas.variables:
            return {"let": formulas.generate_update()}
        if sample < 0.88 or "tally" not in self.library:
            return self.generate_formula_call()
        advance = {"advance": {"span": formulas.generate_value("length")}}
        return rng.choice(
            [
                {"tally": {}},
                advance,
                {"sequence": [advance | {"as": "advanced"}, {"move": {"distance": "$advanced.half"}}]},
                {"wait": rng.choice(["500 ms", f"${{min(abs({formulas.generate_term('integer')}), 2) * 1500 ms}}"])},
            ]
        )

    def generate_formula_call(self):
        generate_value = self.formulas.generate_value
        match self.rng.choice(["fill", "fill", "beep", "beep", "move", "move", "move", "say", "drain", "speed"]):
            case "fill":
                return {"fill": {"amount": generate_value("integer")}}
            case "beep":
                return {"beep": {"count": generate_value("integer")}}
            case "move":
                return {"move": {"distance": generate_value("length")}}
            case "say":
                return {"say": {"text": self.formulas.generate_text()}}
            case "speed":
                return {"speed": {"value": self.rng.choice(["${speed + 0.2}", "${speed / 2}", "${level * 0.1}"])}}
        return {"drain": {}}

    def generate_decorator(self, size):
        rng, formulas = self.rng, self.formulas
        match rng.choice([None] * 6 + ["integer", "length", "repeat"]):
            case None:
                return super().generate_decorator(size)
            case "repeat":
                times = f"${{min(abs({formulas.generate_term('integer')}), 2)}}"
                return {"repeat": {"times": times, "do": self.generate_node(size)}}
            case item_type:
                items, name = formulas.generate_value(f"{item_type}s"), f"{item_type}_item"
                formulas.names[item_type] += [name] * 4
                loop = {"item": name, "in": items, "do": self.generate_node(size)}
                loop |= {"until": self.generate_condition()} if rng.random() < 0.3 else {}
                del formulas.names[item_type][-4:]
                return {"for_each": loop}

    def generate_while(self, size):
        if not self.formulas.variables or self.rng.random() < 0.4:
            return super().generate_while(size)
        body = {"sequence": [self.generate_node(size), {"let": {"n": "${n + 1}"}}]}
        return {"condition": f"n < {self.rng.choice([2, 3])}", "do": body}


class SetpointTreeGenerator(ExtendedTreeGenerator):
    """Generates trees that change setpoints, abandon them, and then depend on the values that are left."""

    ensure_weight = 8

    def generate_tree(self, size):
        self.location_references, self.symbolic_atoms = [], ["battery > 20"]
        return {"sequence": [{"optional": self.generate_node(size)}, self.build_avoid_call()]}

    def generate_condition(self):
        return self.rng.choice(["battery > 20", "battery > 20", "speed > 0", "speed < 0.2", "brake != 2"])

    def generate_leaf(self):
        rng = self.rng
        speed, brake = {"speed": {"value": rng.choice(LOW_SPEEDS)}}, {"brake": {"value": rng.choice(BRAKE_LEVELS)}}
        others = [
            {"look": {}},
            {"wait": 4},
            {"check": self.generate_condition()},
            {"check": False},
            self.build_avoid_call(),
            *self.runs * 6,
        ]
        return rng.choice([speed] * 4 + [brake] * 2 + others)

    def build_avoid_call(self):
        setpoint, values = self.rng.choice([("speed", LOW_SPEEDS), ("speed", LOW_SPEEDS), ("brake", BRAKE_LEVELS)])
        return {f"avoid_{setpoint}": {"value": self.rng.choice(values)}}

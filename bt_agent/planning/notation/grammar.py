"""The GBNF grammar of a program's remaining lines, for the names that are in scope.

It constrains syntax and variables, never values. Any number, string or unknown function can be written: forced to
choose among valid ones, a model would silently turn 2.5 into 0.2 and the garage into the kitchen.
"""

import json
from collections.abc import Collection, Iterable, Mapping
from keyword import kwlist

from bt_agent.expressions.types import ValueType
from bt_agent.manifest.state import StateVariable
from bt_agent.planning.functions import Function, Functions, to_identifier
from bt_agent.planning.notation.calls import OUTCOME_NAMES
from bt_agent.planning.notation.candidate import DECLINE_FUNCTIONS
from bt_agent.planning.notation.directives import DIRECTIVE_FUNCTIONS

_BUILTINS = (*DECLINE_FUNCTIONS, *DIRECTIVE_FUNCTIONS, "wait", "wait_until", "achieve", "range", "print", *kwlist)
_RULES = r"""
lines ::= ("\n"{1,2} "    "{0,4} line)* "\n"{0,2}
line ::= call | unknown "(" (argument (", " argument){0,5})? ")" | assignment | builtin | header ":" | "pass" | "break"
assignment ::= word (" = " (call | value) | " += " sum) | word ".append(" value ")"
builtin ::= "wait(" amount ")" | "wait_until(" condition (", timeout=" amount)? ")" | "achieve(" condition ")" | decline
header ::= ("if " | "elif " | "while ") condition | "else" | "try" | "except" | "for " word " in " items | with
with ::= "with " ("timeout(" amount ")" | "retry(" sum ")" | "guard(" condition ")" | "parallel()")
items ::= "range(" sum ")" | list | operand | set
condition ::= test ((" and " | " or ") test){0,3}
test ::= "not "? (operand | sum comparator value | string (" in " | " not in ") operand | boolean | outcome)
comparator ::= " == " | " != " | " < " | " <= " | " > " | " >= " | " in " | " not in " | " is " | " is not "
argument ::= (word "=")? value
value ::= sum | text | boolean | list | mapping | "None"
amount ::= sum | "\"" number " "? [^"\\\n]{1,20} "\""
sum ::= term ((" + " | " - " | " * " | " / ") term){0,4}
term ::= number | "-"? operand | "(" sum ")" | ("len(" | "sum(" | "abs(" | "min(" | "max(") value (", " value)? ")"
operand ::= variable | call ("." word)?
list ::= "[" (value (", " value){0,50})? "]"
mapping ::= "{" string ": " value (", " string ": " value){0,12} "}"
text ::= string | "f\"" ([^"\\\n{}] | "{" sum "}")+ "\""
string ::= "\"" [^"\\\n]* "\""
number ::= "-"? ("0" | [1-9] [0-9]{0,11}) ("." [0-9]{1,9})?
boolean ::= "True" | "False"
word ::= [a-zA-Z_] [a-zA-Z0-9_]{0,40}
rest ::= [a-z0-9_]{0,40}
"""
_DIRECTIVE_RULES = {
    "answer": '"answer()"',
    "remember_place": '"remember_place(" string ")"',
    "schedule_every": '"schedule_every(" string ")" lines',
    "schedule_at": '"schedule_at(" string ")" lines',
}
_LITERAL_RULES = {"string": "text", "boolean": "boolean", "list": "list", "pose": "mapping", "object": "mapping"}


def build_grammar(
    functions: Functions,
    state: Mapping[str, StateVariable],
    set_names: Collection[str],
    scope: Mapping[str, Function | None],
    written: str,
) -> str:
    """Build the grammar of what follows the text `written`. `scope` has the bound names, each with its function."""
    variables = [
        _quote(to_identifier(name))
        + (' "[" (string | variable) "]"' if declared.per else "")
        + (' ("." word)?' if declared.field_types else ' "()"?' * (name in functions))
        for name, declared in state.items()
    ]
    for name, function in scope.items():
        fields = f'("." ({_join_options(map(_quote, function.outputs))}))?' if function else ""
        variables.append(
            f'{_quote(name)} {fields} ("[" sum "]")? ("." word)*'
            if not function or any(each.items or each.field_types for each in function.results.values())
            else f"{_quote(name)} {fields}"
        )
    calls = {name: _build_call_rule(function) for name, function in functions.items()}
    declines = (_quote(f"{name}(") for name in ("clarify", "refuse") if name not in functions)
    last_line = written.rpartition("\n")[2]
    first_lines = ["line lines", *(rule for name, rule in _DIRECTIVE_RULES.items() if name not in functions)]
    continuation = r"[^\n]* lines" if last_line.strip() else '(" "* line)? lines'
    rules = {
        "root": continuation if written else _join_options(first_lines),
        "call": _join_options(calls.values()),
        "variable": _join_options(variables),
        "set": _join_options(map(_quote, set_names)),
        "outcome": _join_options(map(_quote, OUTCOME_NAMES)),
        "decline": f'({_join_options(declines)}) string ")"',
        "unknown": _build_exclusion_rule([*functions, *_BUILTINS], ""),
    }
    return _RULES + "".join(f"{name} ::= {rule}\n" for name, rule in rules.items())


def _quote(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def _join_options(rules: Iterable[str]) -> str:
    return " | ".join(rules) or '"None"'


def _build_call_rule(function: Function) -> str:
    """Build the rule for the required inputs in order, then the optional ones by keyword."""
    values = {
        name: _build_value_rule(declared, name in function.lookup_inputs)
        for name, declared in {**function.inputs, **function.lookup_options}.items()
    }
    keywords = {name: _quote(f"{to_identifier(name)}=") for name in values}
    required = ' ", " '.join(f"{keywords[name]}? {values[name]}" for name in function.required)
    optional = [*function.optional, *function.lookup_options]
    option = " | ".join(f"{keywords[name]} {values[name]}" for name in optional)
    more = f'(", " ({option})){{0,{len(optional)}}}' if option else ""
    arguments = f"{required} {more}" if required or not option else f"(({option}) {more})?"
    return f'{_quote(function.name + "(")} {arguments} ")"'


def _build_value_rule(declared: ValueType, is_lookup: bool) -> str:
    """An integer may be written as 2.5, for the validator to reject."""
    if declared.type in {"number", "integer"}:
        return "amount" if declared.units else "(sum | string)" if declared.members else "sum"
    return f"({_LITERAL_RULES[declared.type]} | operand{' | string' * is_lookup})"


def _build_exclusion_rule(names: Collection[str], prefix: str) -> str:
    """Build the suffixes that extend `prefix` to a name that is none of `names`."""
    alphabet = "abcdefghijklmnopqrstuvwxyz" + ("0123456789_" if prefix else "")
    names = [name for name in names if name.startswith(prefix)]
    following = {name[len(prefix) : len(prefix) + 1] for name in names}
    options = [
        f'"{letter}" {_build_exclusion_rule(names, prefix + letter)}' for letter in alphabet if letter in following
    ]
    options += [f"[{free}] rest"] if (free := "".join(letter for letter in alphabet if letter not in following)) else []
    return f"({' | '.join(options)})" + ("?" if prefix and "" not in following else "")

"""Derive the `phrase` of a skill, a setpoint, a library tree or a state variable that declares none."""

import re
from collections.abc import Mapping

from bt_agent.expressions.types import ValueType
from bt_agent.manifest.state import StateVariable
from bt_agent.speech.english import PREPOSITIONS, has_code_syntax, to_noun, to_words
from bt_agent.speech.verbs import is_verb

type InputTypes = Mapping[str, ValueType]

# The inputs whose value qualifies the noun in another input.
_ADJECTIVE_INPUTS = ("size", "shape", "color", "colour", "material")
_LOCATION_NOUN = re.compile(r"\b(?:location|room|place|waypoint|destination|station|zone|area|position)s?\b")
# The preposition between a verb and a location.
_LOCATION_PREPOSITIONS = {
    **dict.fromkeys(("go", "come", "navigate", "drive", "move", "fly", "swim", "walk", "travel", "return"), "to"),
    **dict.fromkeys(("deliver", "carry", "bring", "escort", "guide"), "to"),
    **dict.fromkeys(("place", "put", "drop", "leave", "dock", "park", "land", "wait", "stop", "charge"), "at"),
}
_PARTICLES = PREPOSITIONS | {"up", "down", "out", "off", "away", "back", "around", "forward", "ahead", "left", "right"}
_NON_NOUN = re.compile(r"\w|\w+(?:ly|wards?|thing|wise)|home|still|straight|all|it|me|once|again|here|there|now")
_CLAUSE_END = re.compile(r"[.,;:(](?!\d)| (?:and|or|then|if|until) ")
_PREDICATE = re.compile(
    r"\w{2,}[^e]ed|\w{3,}(?:ing|able|ible)|open|shut|ready|clear|on|off|up|down|full|empty|ok|present|active|busy|idle"
    r"|safe|low|high|hot|found|free|valid|done"
)


def find_object_inputs(inputs: InputTypes) -> list[str]:
    """Return the inputs that name what a call acts on: any adjectives, then the first input that needs a value."""
    noun = next((name for name, declared in inputs.items() if declared.is_required), None)
    if noun is None or inputs[noun].type != "string" or noun in _ADJECTIVE_INPUTS:
        return [noun] if noun else []
    return [*(name for name in _ADJECTIVE_INPUTS if name in inputs and inputs[name].type == "string"), noun]


def derive_setpoint_phrase(name: str, declared: ValueType) -> str:
    return (
        f"turn the {to_noun(name)} {{value}}" if declared.type == "boolean" else f"set the {to_noun(name)} to {{value}}"
    )


def derive_step_phrase(name: str, description: str, inputs: InputTypes) -> str:
    """Return an imperative from the name if it starts with a verb, else from the description, else with "run"."""
    words, summary = to_words(name), _extract_summary(description)
    verb = words.partition(" ")[0]
    has_same_verb = summary.partition(" ")[0] == verb
    *adjectives, object_input = find_object_inputs(inputs) or [""]
    slot = ("the " if adjectives else "") + "".join(f"[{{{each}}} ]" for each in adjectives) + f"{{{object_input}}}"
    if object_input and (replaced := _replace_noun(summary, object_input, inputs[object_input], slot)):
        phrase = replaced
    elif not (is_verb(verb) or has_same_verb):
        phrase = summary or f"run {words}"
    elif object_input:
        phrase = _append_object(words, object_input, inputs[object_input], slot)
    else:
        phrase = summary if has_same_verb and not inputs else _insert_article(words)
    return phrase + _derive_relation(inputs, phrase)


def _replace_noun(summary: str, name: str, declared: ValueType, slot: str) -> str | None:
    """Return `summary` with `slot` in place of the noun for the text input `name`, as in "pick up an item"."""
    nouns = [to_noun(name), to_words(declared.set_name or name)]
    nouns += ["object", "item"] if nouns[0] in {"label", "name", "id"} else []
    match = re.search(rf"\b(?:an?|the|one) (?:\w+ed |given )?(?:{'|'.join(nouns)})(?= (\w+)|$)", summary)
    if match and declared.type == "string" and match[1] in {None, *_PARTICLES}:
        return summary[: match.start()] + slot + summary[match.end() :]
    return None


def _append_object(words: str, name: str, declared: ValueType, slot: str) -> str:
    """Return the imperative `words` with `slot` as its object, if the input `name` can be one."""
    nouns = [to_noun(name), to_words(declared.set_name or name)]
    if declared.type in {"boolean", "object"} or (declared.type in {"number", "integer"} and not declared.units):
        return _insert_article(words)
    if nouns[0] in PREPOSITIONS:
        return f"{words.removesuffix(f' {nouns[0]}')} {nouns[0]} {slot}"
    words = re.sub(f" (?:{'|'.join(nouns)})$", "", words)
    verb, _, rest = words.partition(" ")
    if rest.rpartition(" ")[2] in _PARTICLES:
        return f"{words} {slot}"
    if verb in _LOCATION_PREPOSITIONS and (declared.has_poses or _LOCATION_NOUN.search(" ".join(nouns))):
        return f"{_insert_article(words)} {_LOCATION_PREPOSITIONS[verb]} {slot}"
    return _insert_article(words) if rest else f"{verb} {slot}"


def _insert_article(words: str) -> str:
    """Return "open the valve" for "open valve", and any other imperative, such as "go home", as it is."""
    verb, _, rest = words.partition(" ")
    is_noun = rest.isalpha() and not (rest in _PARTICLES or _NON_NOUN.fullmatch(rest) or _PREDICATE.fullmatch(rest))
    return f"{verb} the {rest}" if is_noun and verb not in {"go", "come", "say"} else words


def _derive_relation(inputs: InputTypes, phrase: str) -> str:
    """Return the optional part for an input whose values are prepositions, if one other input is an id."""
    relations = [
        name
        for name, declared in inputs.items()
        if declared.enum and all(to_words(str(value)).rpartition(" ")[2] in PREPOSITIONS for value in declared.enum)
    ]
    ids = [name for name in inputs if name.endswith("_id") and f"{{{name}}}" not in phrase]
    if len(relations) != 1 or len(ids) != 1:
        return ""
    return f"{'' if ' ' in phrase else ' it'}[ {{{relations[0]}}} {{{ids[0]}}}]"


def derive_state_phrase(name: str, variable: StateVariable) -> str:
    """Return a clause, such as "the arm is ready" or "the battery is {value}"."""
    noun = to_noun(name)
    if variable.type == "boolean":
        return derive_flag_phrase(name, "{member}" if variable.per else "")
    if is_relation(noun):
        return f"{'{member} is' if variable.per else 'I am'} {noun} {{value}}"
    return f"the {noun}{' of {member}' if variable.per else ''} is {{value}}"


def derive_flag_phrase(name: str, owner: str = "") -> str:
    """Return the clause that a boolean called `name` asserts about the noun phrase `owner`."""
    words = re.sub("^(?:is|are) ", "", to_noun(name))
    subject, _, predicate = words.rpartition(" ")
    if not _PREDICATE.fullmatch(predicate):
        subject, predicate = ("", words) if re.match(r"\w+ing |(?:has|can|at|in) ", words) else (words, "on")
    if subject:
        return f"the {subject}{f' of {owner}' if owner else ''} is {predicate}"
    return f"{owner or 'the status'} is {predicate}"


def is_relation(noun: str) -> bool:
    """Return whether a variable called `noun` takes its value as an object, as `at` and `holding` do."""
    return noun.rpartition(" ")[2] in PREPOSITIONS or noun in {"holding", "carrying", "facing", "following"}


def _extract_summary(description: str) -> str:
    """Return the first clause of `description` if it is an imperative, and else an empty text."""
    clause = _CLAUSE_END.split(" ".join(description.split()))[0].strip()
    verb, _, rest = (clause[:1].lower() + clause[1:]).partition(" ")
    has_object = verb.isalpha() and not verb.endswith("s") and re.match("(?:an?|the) ", rest)
    is_usable = (is_verb(verb) or has_object) and not has_code_syntax(clause) and not re.search(r"[\[\]{}]", clause)
    return f"{verb} {rest}".strip() if is_usable else ""

"""Describe a call as an imperative, from the `phrase` of its skill or library tree."""

import re
from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple

from bt_agent.expressions.types import ValueType
from bt_agent.expressions.values import Placeholder, Scope, Template, is_same_value
from bt_agent.manifest.manifest import Manifest
from bt_agent.manifest.phrases import OPTIONAL_PART_PATTERN, PLACEHOLDER_PATTERN
from bt_agent.speech import default_phrases
from bt_agent.speech.default_phrases import InputTypes
from bt_agent.speech.english import PREPOSITIONS, join_phrases, to_noun, to_words
from bt_agent.speech.terms import TermDescriber
from bt_agent.tree.library import Library

_QUOTED_INPUT = re.compile(r"\b(?:text|message|sentence|question|prompt|phrase|utterance|speech|words)$")
# An input of a lookup that names the thing to find, rather than where it is or whose it is.
_NAMING_INPUT = re.compile(r"\b(?:label|name|class|category|description|query|kind|type|object|item|target)$")
_DURATION_INPUTS = {"duration", "seconds", "minutes"}
# The end of a text after which a noun needs no article of its own.
_OPEN_NOUN_PHRASE = re.compile(r"\b(?:the|an?|my|each|every|one|all) (?:\{\w+\} )?$")


class _Signature(NamedTuple):
    phrase: str
    inputs: InputTypes


class StepDescriber:
    """With no `manifest`, a call is described by its name and its arguments alone."""

    def __init__(self, manifest: Manifest | None, library: Library | None = None, *, is_brief: bool = False) -> None:
        self.terms = TermDescriber(manifest, is_brief)
        self._manifest, self._library = manifest, library or {}

    def describe_step(self, target: str, args: Scope, nouns: Mapping[str, str] | None = None) -> str:
        """Describe a call, with each argument that is not its default. `nouns` override placeholders, by name."""
        (phrase, inputs), nouns = self._get_signature(target, args), nouns or {}
        given = [name for name, value in args.items() if not _is_default(value, inputs.get(name))]
        phrase = OPTIONAL_PART_PATTERN.sub(
            lambda part: part[1] if set(PLACEHOLDER_PATTERN.findall(part[1])) <= {*given, *nouns} else "", phrase
        )
        is_setpoint = bool(self._manifest and target in self._manifest.capabilities)

        def describe_argument(name: str, has_article: bool = True) -> str:
            text = nouns.get(name) or self._describe_argument(
                name, args.get(name), inputs.get(name), has_article and not is_setpoint
            )
            return text if has_article else text.removeprefix("the ")

        text = PLACEHOLDER_PATTERN.sub(
            lambda slot: describe_argument(slot[1], not _OPEN_NOUN_PHRASE.search(phrase, 0, slot.start())), phrase
        )
        details = []
        for name in (name for name in given if f"{{{name}}}" not in phrase):
            if name in PREPOSITIONS:
                text += f" {name} {describe_argument(name)}"
            elif name in _DURATION_INPUTS and name in inputs and inputs[name].units:
                text += f" for {describe_argument(name)}"
            elif name in nouns or isinstance(args[name], Placeholder):
                details.append(f"{describe_argument(name)} as the {to_noun(name)}")
            else:
                details.append(f"{to_noun(name)} {describe_argument(name, has_article=False)}")
        return text[:1].lower() + text[1:] + (f" with {join_phrases(details)}" if details else "")

    def describe_object(self, target: str, args: Scope, id_output: str | None = None) -> str | None:
        """Return the noun phrase for what a call acts on, such as "the red cup", if an argument names it.

        With `id_output`, return the one for the thing that this output identifies.
        """
        inputs = self._get_signature(target, args).inputs
        *adjectives, name = default_phrases.find_object_inputs(inputs) or [""]
        if args.get(name) is None or inputs[name].type != "string" or _QUOTED_INPUT.search(to_words(name)):
            return None
        noun = self._describe_argument(name, args[name], inputs[name], has_article=True)
        if qualifiers := [self.terms.describe_value(args[each]) for each in adjectives if args.get(each) is not None]:
            noun = " ".join(["the", *(each.removeprefix("the ") for each in (*qualifiers, noun))])
        is_named = not id_output or _NAMING_INPUT.search(to_words(name)) or to_noun(id_output) in to_words(name)
        return noun if is_named else f"the {to_noun(id_output or '')} for {noun}"

    def _describe_argument(self, name: str, value: Template, declared: ValueType | None, has_article: bool) -> str:
        """A `name` that is no input is a state variable, whose object the caller has not given."""
        value = declared.default if declared and value is None else value
        if value is None:
            return f"the {to_noun(name)}" if declared else "it"
        text = self.terms.describe_value(value, declared, has_article)
        if isinstance(value, str) and _QUOTED_INPUT.search(to_words(name)) and not text.startswith('"'):
            return f'"{value}"'
        is_serial = name.endswith("_id") and re.fullmatch(r"\w*\d\w*", text) and not text.startswith(to_noun(name))
        return f"{to_noun(name)} {text}" if has_article and is_serial else text

    def _get_signature(self, target: str, args: Scope) -> _Signature:
        """Return the phrase and the input types of `target`. Those of an unknown one are inferred from `args`."""
        manifest = self._manifest
        if manifest and (capability := manifest.capabilities.get(target)):
            phrase = capability.phrase or default_phrases.derive_setpoint_phrase(target, capability)
            return _Signature(phrase, manifest.skills[target].input_schema)
        if manifest and (skill := manifest.skills.get(target)):
            phrase, description, inputs = skill.phrase, skill.description, skill.input_schema
        elif tree := self._library.get(target):
            phrase, description, inputs = tree.phrase, tree.description, dict(tree.inputs)
            for name, declared in tree.inputs.items():
                with suppress(ValueError):  # The type `node`, or one that the validator reports.
                    inputs[name] = declared.resolve_named_sets(manifest.types if manifest else {})
            inputs = {name: each for name, each in inputs.items() if (each.items or each).type != "node"}
        else:
            slots = [f"{{{name}}}" for name in args if name.isidentifier()][:1]
            return _Signature(" ".join([to_words(target), *slots]), {})
        return _Signature(phrase or default_phrases.derive_step_phrase(target, description, inputs), inputs)


def _is_default(value: Template, declared: ValueType | None) -> bool:
    """A quantity never counts as the default, which may be the same number in other units."""
    return value is None or bool(declared and is_same_value(value, declared.default) and not hasattr(value, "units"))

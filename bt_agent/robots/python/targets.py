"""Import the function or behaviour that a skill names, check it, and adapt it to one calling convention."""

import importlib
import inspect
import pkgutil
import sys
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import ExitStack
from functools import partial
from typing import Any

from bt_agent.diagnostics import suggest_name
from bt_agent.robots.python.context import SkillContext, SkillError
from bt_agent.robots.python.messages import SkillSpec
from bt_agent.robots.python.signatures import (
    CONTEXT_PARAMETER,
    find_parameter_errors,
    find_return_errors,
    get_keyword_parameters,
    get_signature,
)

# Takes a call's arguments and context. Returns its result, or an awaitable of it.
type SkillFunction = Callable[[Mapping[str, Any], SkillContext], Any]


def load_skill(skill: SkillSpec, get_node: Callable[[], Any], cleanups: ExitStack) -> SkillFunction:
    """Raises SkillError if the target does not fit `skill`. A behaviour's `shutdown` is added to `cleanups`."""
    target = _import_target(skill.target)
    if _is_behaviour_class(type(target)):
        root = target
    elif _is_behaviour_class(target):
        signature = get_signature(target.__init__)
        signature = signature.replace(parameters=list(signature.parameters.values())[1:])
        parameters = get_keyword_parameters(signature)
        inputs = {name: value for name, value in skill.inputs.items() if name in parameters and name != "name"}
        _raise_errors(find_parameter_errors(signature, inputs, "name"))
        create_root = partial(target, name=skill.name) if "name" in parameters else target
        if inputs:
            return _adapt_function(create_root, skill, inputs, get_node)
        root = create_root()
    elif not callable(target) or inspect.isclass(target) or _is_generator_function(target):
        kind = "class" if inspect.isclass(target) else "generator" if callable(target) else type(target).__name__
        raise SkillError(f"Its type is {kind}; expected a function or a py_trees behaviour.")
    else:
        signature = get_signature(target)
        if signature.parameters or not _is_behaviour_class(signature.return_annotation):
            _raise_errors([*find_parameter_errors(signature, skill.inputs), *find_return_errors(signature, skill)])
            return _adapt_function(target, skill, skill.inputs, get_node)
        root = target()
    from bt_agent.robots.python.behaviours import BehaviourRunner

    runner = BehaviourRunner(root, skill, skill.inputs, get_node())
    cleanups.callback(runner.close)
    return runner.run_call


def _import_target(name: str) -> Any:
    importlib.invalidate_caches()  # The file may have been created since an earlier attempt.
    module_name, _, attribute = name.partition(":")
    module = importlib.import_module(module_name)
    if not hasattr(module, first_name := attribute.partition(".")[0]):
        names = [name for name in dir(module) if not name.startswith("_")]
        raise SkillError(f"{module!r} has no attribute {first_name}; {suggest_name(first_name, names)}")
    return pkgutil.resolve_name(name)


def _adapt_function(
    function: Callable[..., Any], skill: SkillSpec, keyword_inputs: Collection[str], get_node: Callable[[], Any]
) -> SkillFunction:
    """Pass `keyword_inputs` to `function`. A behaviour that it returns is run for that call alone."""
    parameters = get_keyword_parameters(get_signature(function))
    required_names = {name for name, parameter in parameters.items() if parameter.default is parameter.empty}
    takes_context = CONTEXT_PARAMETER in parameters and CONTEXT_PARAMETER not in skill.inputs

    def call_function(args: Mapping[str, Any], context: SkillContext) -> Any:
        keywords = {name: args.get(name) for name in keyword_inputs if name in args or name in required_names}
        result = function(**keywords, **({CONTEXT_PARAMETER: context} if takes_context else {}))
        if not _is_behaviour_class(type(result)):
            return result
        from bt_agent.robots.python.behaviours import BehaviourRunner

        runner = BehaviourRunner(result, skill, sorted(skill.inputs.keys() - keyword_inputs), get_node())
        try:
            return runner.run_call(args, context)
        finally:
            runner.close()
            runner.unregister_clients()

    return call_function


def _is_behaviour_class(value: Any) -> bool:
    """Does not import py_trees: a module that defines a behaviour has already done so."""
    module = sys.modules.get("py_trees.behaviour")
    return inspect.isclass(value) and issubclass(value, getattr(module, "Behaviour", ()))


def _is_generator_function(value: Any) -> bool:
    return inspect.isgeneratorfunction(value) or inspect.isasyncgenfunction(value)


def _raise_errors(errors: Iterable[str]) -> None:
    if message := " ".join(errors):
        raise SkillError(message)

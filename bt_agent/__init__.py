"""Plan, validate and execute behaviour trees on ROS 2 robots from natural-language goals."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from bt_agent.agent import Agent as Agent
    from bt_agent.diagnostics import AgentError as AgentError
    from bt_agent.diagnostics import Diagnostic as Diagnostic
    from bt_agent.diagnostics import InvalidError as InvalidError
    from bt_agent.evaluation.runner import evaluate as evaluate
    from bt_agent.evaluation.suite import load_suite as load_suite
    from bt_agent.evaluation.summary import summarise as summarise
    from bt_agent.fleet.coordination.worker import joined as joined
    from bt_agent.fleet.fleet import Fleet as Fleet
    from bt_agent.fleet.mission import load_outline as load_outline
    from bt_agent.llm.errors import ModelError as ModelError
    from bt_agent.manifest.loader import load_manifest as load_manifest
    from bt_agent.planning.plan import Plan as Plan
    from bt_agent.queue.mission import Mission as Mission
    from bt_agent.robots.python.context import SkillContext as SkillContext
    from bt_agent.robots.python.context import SkillError as SkillError
    from bt_agent.safety.validator import Report as Report
    from bt_agent.safety.validator import validate as validate
    from bt_agent.tasks.approval import Proposal as Proposal
    from bt_agent.tasks.approval import Question as Question
    from bt_agent.tasks.result import RunResult as RunResult
    from bt_agent.tree.files import load_tree as load_tree
    from bt_agent.tree.files import save_tree as save_tree
    from bt_agent.tree.library import load_library as load_library

# Exports are imported lazily, so that the CLI starts quickly and each requires only its own optional dependencies.
_MODULES = {
    "agent": ("Agent",),
    "diagnostics": ("AgentError", "Diagnostic", "InvalidError"),
    "evaluation.runner": ("evaluate",),
    "evaluation.suite": ("load_suite",),
    "evaluation.summary": ("summarise",),
    "fleet.fleet": ("Fleet",),
    "fleet.coordination.worker": ("joined",),
    "fleet.mission": ("load_outline",),
    "llm.errors": ("ModelError",),
    "manifest.loader": ("load_manifest",),
    "planning.plan": ("Plan",),
    "queue.mission": ("Mission",),
    "robots.python.context": ("SkillContext", "SkillError"),
    "safety.validator": ("Report", "validate"),
    "tasks.approval": ("Proposal", "Question"),
    "tasks.result": ("RunResult",),
    "tree.files": ("load_tree", "save_tree"),
    "tree.library": ("load_library",),
}
__all__ = [name for names in _MODULES.values() for name in names if name != "Fleet"]  # Fleet requires LangGraph.


def __getattr__(name: str) -> Any:
    for module, names in _MODULES.items():
        if name in names:
            return getattr(import_module(f"bt_agent.{module}"), name)
    raise AttributeError(f"module 'bt_agent' has no attribute {name!r}")

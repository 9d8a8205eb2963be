"""Import the geometry libraries in the caller's thread if a run needs them, since the import would delay a stop."""

from collections.abc import Iterable
from importlib import import_module

from bt_agent.expressions.syntax import Expression, FunctionCall
from bt_agent.manifest.skills import Skill


def preload_geometry(skills: Iterable[Skill], terms: Iterable[Expression]) -> None:
    """The tf listener imports SciPy itself, and a polygon imports shapely when its manifest is loaded."""
    if any(skill.motion and skill.motion.is_translation for skill in skills):
        import_module("shapely")
    if any(isinstance(term, FunctionCall) and term.name == "offset" for term in terms):
        import_module("scipy.spatial.transform")

"""A planner for the cart of `site_files` that needs no model, with one form of goal for each kind of plan."""

from bt_agent.manifest.loader import load_manifest
from bt_agent.planning.plan import Plan
from bt_agent.planning.planner import Planner
from bt_agent.tree.formats.parser import parse_tree
from test.support.answer_model import AnswerEndpoint

ANSWER = "I am at home."
QUESTION = "Where to?"
NEW_YEAR = "0 0 1 1 *"


def list_destinations(robot):
    """Return the waypoint of each `go_to` in the `call_log` of a simulator."""
    return [call.args["waypoint"] for call in robot.call_log if call.skill.name == "go_to"]


class GoalPlanner(Planner):
    """Plans "WAYPOINT", "yearly WAYPOINT", "remember NAME", "somewhere", which it asks about, and "QUESTION?"."""

    def __init__(self, manifest_path):
        super().__init__(load_manifest(manifest_path), {}, AnswerEndpoint(sentence=ANSWER))

    def plan_goal(self, request, record, cancelled):
        *modifiers, name = request.goal_text.split()
        if name.endswith("?"):
            return Plan("ANSWER", None, "")
        if name == "somewhere":
            return Plan("NEED_MORE_INFO", None, QUESTION)
        if "remember" in modifiers:
            return Plan("ADD_WAYPOINT", None, "", waypoint=name)
        cron = NEW_YEAR if "yearly" in modifiers else None
        return Plan("EXECUTE", parse_tree({"go_to": {"waypoint": name}}), f"I will go to {name}.", cron=cron)

"""Report the agent's status: on the status topic, as action feedback, and in the ROS log."""

import json
from collections.abc import Callable, Mapping
from contextlib import suppress
from threading import Lock
from typing import Any

from rclpy.clock import Clock, ClockType
from std_msgs.msg import String

from bt_agent.agent import Agent
from bt_agent.diagnostics import InvalidError
from bt_agent.expressions.values import format_value
from bt_agent.frontends.mission_text import format_mission
from bt_agent.queue.mission import Mission
from bt_agent.robots.ros.node_handle import LATCHED
from bt_agent.tasks.approval import ApprovalBroker, Proposal
from bt_agent.tasks.responses import REMEMBERED_NOTICE, format_ignored, format_status, format_unconfirmed
from bt_agent.text import to_printable
from bt_agent.tree.formats.parser import parse_tree
from bt_agent.tree.library import Library
from bt_agent.tree.linker import link_tree
from bt_agent.tree.rendering.labels import format_call
from bt_agent.tree.rendering.outline import build_outline
from bt_agent.tree.tree import Tree

# `Agent.unconfirmed` also changes while idle, when there are no records.
POLL_INTERVAL = 0.2
_NO_PLAN_FIELDS: dict[str, Any] = {"ignored": (), "remembered": False, "schedule": ""}


class StatusPublisher:
    """Publishes each status change, and passes its stage and message to `feedback_callbacks`."""

    def __init__(self, node: Any, agent: Agent, broker: ApprovalBroker) -> None:
        self.feedback_callbacks: dict[object, Callable[[str, str], None]] = {}
        self._node, self._agent, self._broker = node, agent, broker
        self._publisher = node.create_publisher(String, "~/status", LATCHED)
        self._lock = Lock()
        self._task_stage = "idle"
        self._fields: dict[str, Any] = dict.fromkeys(("goal", "mission", "plan", "message", "result"), "")
        self._fields |= _NO_PLAN_FIELDS
        self._proposal: Proposal | None = None  # The one that `_fields` describes.
        self._last_published = ""
        self._open_task_count = 0
        self._unconfirmed_skills: tuple[str, ...] = ()
        node.create_timer(POLL_INTERVAL, self.publish_status, clock=Clock(clock_type=ClockType.STEADY_TIME))

    def log_info(self, text: str) -> None:
        for line in text.splitlines():
            self._node.get_logger().info(to_printable(line))

    def log_warning(self, text: str) -> None:
        for line in text.splitlines():
            self._node.get_logger().warning(to_printable(line))

    def on_record(self, record: Mapping[str, Any]) -> None:
        """Update the status from a trace record, atomically: the timer must not publish a partial update."""
        with self._lock:
            self._apply_record(record)
        self.publish_status()

    def on_queue_change(self, mission: Mission) -> None:
        self.log_info("\n".join(format_mission(mission.to_dict())))
        if mission.status == "running":
            with self._lock:
                self._fields["mission"] = mission.id
        self.publish_status()

    def _apply_record(self, record: Mapping[str, Any]) -> None:
        match record["kind"]:
            case "start":
                self._open_task_count += 1
                self._task_stage = "planning"
                self._fields |= {
                    "goal": record.get("goal") or "",
                    "mission": "",
                    "plan": "",
                    "message": "",
                    "result": "",
                } | _NO_PLAN_FIELDS
            case "plan" | "tree" if record["tree"]:
                plan = self._format_plan(record["tree"])
                if record["kind"] == "plan" or not self._fields["goal"]:
                    self.log_info(f"{record.get('spoken_response', 'Running this tree:')}\n{plan}")
                if record["kind"] == "plan":
                    self._fields |= {
                        "ignored": [*map(to_printable, record["ignored"])],
                        "remembered": record["remembered"],
                    }
                    self.log_info(format_ignored(record["ignored"]))
                self._fields["plan"] = plan
                self._task_stage = "running" if record["kind"] == "tree" else "planning"
            case "call":
                self._set_message(format_call(record["skill"], record["args"]))
            case "feedback":
                progress = "" if record.get("progress") is None else f"{record['progress']:.0%}"
                parts = (record["skill"], record.get("stage"), progress, record.get("message"))
                self._fields["message"] = " ".join(filter(None, parts))
            case "result":
                self._set_message(f"{record['skill']} {record['outcome']}")
            case "poll":
                self._set_message(f"{record['skill']} was polled, and changed: {record['outcome']}")
            case "observation":
                self._set_message(f"Observer: {record['text']}")
            case "outcome":
                self._task_stage = "planning" if record["status"] == "failed" and self._fields["goal"] else "running"
            case "end":
                self._open_task_count -= 1  # A cancelled task may end after its successor has started.
                self._task_stage = "planning" if self._open_task_count else "idle"
                self._fields["result"] = "" if self._open_task_count else record["status"]
                self._set_message(f"{format_status(record['status'])}: {record['spoken_response']}")

    def _format_plan(self, document: Any) -> str:
        tree, library = parse_tree(document), self._agent.library
        with suppress(InvalidError):  # The validator reports the cause.
            tree = link_tree(tree, self._agent.manifest, library)
        return _format_outline(tree, library)

    def on_prompt_change(self) -> None:
        """Publish the broker's pending proposal, with the command that approves it."""
        if isinstance(proposal := self._broker.pending, Proposal):
            with self._lock:
                self._apply_proposal(proposal)
        self.publish_status()

    def _apply_proposal(self, proposal: Proposal) -> None:
        """A queued tree has no `plan` record, so the plan is taken from `proposal`."""
        plan = "" if proposal.waypoint else _format_outline(proposal.job.tree, proposal.job.library)
        if plan != self._fields["plan"]:
            self.log_info(plan)
        self._proposal = proposal
        self._fields |= {"plan": plan, "schedule": proposal.schedule}
        topic = self._node.resolve_topic_name("~/approve")
        command = f"ros2 topic pub --once {topic} std_msgs/msg/String \"data: '{proposal.id}'\""
        self._set_message(f"{_summarise_proposal(proposal)} To {'save' if proposal.waypoint else 'run'} it: {command}")

    def publish_status(self) -> None:
        with self._lock:
            proposal = self._proposal if self._proposal is self._broker.pending else None
            waiting_stage = "awaiting_approval" if proposal else "paused" if self._agent.paused else None
            stage = "stopped" if self._agent.stopped else waiting_stage or self._task_stage
            fields = {
                "robot": self._agent.manifest.robot,
                "stage": stage,
                "proposal": proposal.id if proposal else "",
                "queue_length": len(self._agent.queue),
            }
            self._update_unconfirmed_skills()
            text = json.dumps(fields | self._fields | {"unconfirmed_skills": self._unconfirmed_skills})
            if text != self._last_published:
                self._last_published = text
                self._publisher.publish(String(data=text))
                for publish_feedback in list(self.feedback_callbacks.values()):
                    publish_feedback(stage, to_printable(self._fields["message"]))

    def _update_unconfirmed_skills(self) -> None:
        previous, self._unconfirmed_skills = self._unconfirmed_skills, self._agent.unconfirmed
        if self._unconfirmed_skills and self._unconfirmed_skills != previous:
            self._node.get_logger().error(format_unconfirmed(self._unconfirmed_skills, self._agent.manifest))
        elif previous and not self._unconfirmed_skills:
            self.log_info(f"No longer unconfirmed: {', '.join(previous)}.")

    def _set_message(self, message: str) -> None:
        self._fields["message"] = message
        self.log_info(message)


def _format_outline(tree: Tree, library: Library) -> str:
    lines = build_outline(tree, library)
    return "\n".join(prefix + label + (f"  # {why}" if why else "") for prefix, label, why in lines)


def _summarise_proposal(proposal: Proposal) -> str:
    if proposal.waypoint:
        return proposal.spoken_response
    subject = f"{proposal.replan_cause} The replan" if proposal.replan_cause else "The plan"
    sentences = (
        f"{subject} is valid: {proposal.report.bounds}.",
        f"Inputs: {format_value(dict(proposal.job.inputs))}." if proposal.job.inputs else "",
        REMEMBERED_NOTICE if proposal.is_remembered else "",
        format_ignored(proposal.ignored),
        f"Schedule: {proposal.schedule}." if proposal.schedule else "",
    )
    return " ".join(filter(None, sentences))

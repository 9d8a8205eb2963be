"""Approve or reject a proposal over ROS: by id on a topic, or with no id through a service of the same name."""

from typing import Any

from std_msgs.msg import String

from bt_agent.diagnostics import AgentError
from bt_agent.execution.ros.controls import create_trigger_service
from bt_agent.frontends.ros_node.status import StatusPublisher
from bt_agent.tasks.approval import ApprovalBroker


def create_decision_interfaces(node: Any, broker: ApprovalBroker, status: StatusPublisher, *, approved: bool) -> None:
    """Create the topic and the service `~/approve` if `approved`, else `~/reject`."""
    name = "approve" if approved else "reject"

    def on_request() -> tuple[bool, str]:
        try:
            broker.decide_pending(approved)
        except AgentError as error:
            status.log_info(str(error))
            return False, str(error)
        return True, "Approved." if approved else "Rejected."

    def on_proposal_id(message: Any) -> None:
        if not broker.submit_reply(message.data, approved):
            status.log_info(f"Cannot {name} proposal {message.data[:100]!r}: it is not waiting for approval.")

    create_trigger_service(node, name, on_request)
    node.create_subscription(String, f"~/{name}", on_proposal_id, 10)

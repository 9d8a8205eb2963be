"""Receive goals, as text on a topic or through the RunGoal action."""

import json
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from threading import Event
from typing import Any

from rclpy.action import ActionServer, CancelResponse
from rclpy.callback_groups import ReentrantCallbackGroup
from std_msgs.msg import String

from bt_agent.agent import Agent
from bt_agent.diagnostics import AgentError, InvalidError
from bt_agent.documents.json_text import to_json_safe
from bt_agent.documents.reader import parse_document
from bt_agent.expressions.values import Scope
from bt_agent.frontends.ros_node.futures import await_future
from bt_agent.frontends.ros_node.status import StatusPublisher
from bt_agent.tasks.result import RunResult
from bt_agent.tasks.task import Task
from bt_agent.text import to_printable
from bt_agent.tree.formats.parser import parse_tree
from bt_agent.tree.tree import Tree


class GoalServer:
    """Starts tasks on `pool`, so that the node's executor thread can always serve a stop."""

    def __init__(self, node: Any, agent: Agent, status: StatusPublisher, pool: ThreadPoolExecutor) -> None:
        self._node, self._agent, self._status, self._pool = node, agent, status, pool
        self._cancel_events: dict[bytes, Event] = {}
        self._tasks: dict[bytes, Task[RunResult]] = {}
        node.create_subscription(String, "~/goal", self._on_goal_message, 10)
        if find_spec("bt_agent_interfaces"):
            from bt_agent_interfaces.action import RunGoal

            self._action_type = RunGoal
            group = ReentrantCallbackGroup()
            ActionServer(
                node,
                RunGoal,
                "~/run_goal",
                self._execute_goal,
                cancel_callback=self._on_cancel_request,
                callback_group=group,
            )

    def _on_goal_message(self, message: Any) -> None:
        if not self._handle_stop_request(message.data):
            self._pool.submit(self._start_topic_goal, message.data)

    def _handle_stop_request(self, goal: str) -> bool:
        """Stop the agent if `goal` is a stop request, bypassing the model and `pool`. Return whether it was."""
        if is_stop := self._agent.is_stop_request(goal):
            self._agent.stop("the goal was to stop")
        return is_stop

    def _start_topic_goal(self, goal: str) -> None:
        try:
            task = self._agent.start(goal, who="the goal topic")
        except (AgentError, OSError) as error:
            self._status.log_info(f"The goal was not accepted: {error}")
        else:
            if task.future.done():
                self._status.log_info(f"The goal was not accepted: {task.future.result().spoken_response}")

    async def _execute_goal(self, goal_handle: Any) -> Any:
        goal_id = bytes(goal_handle.goal_id.uuid)
        cancelled = self._cancel_events[goal_id] = Event()
        if self._handle_stop_request(goal_handle.request.goal) or goal_handle.is_cancel_requested:
            cancelled.set()
        try:
            task = self._tasks[goal_id] = await await_future(
                self._node, self._pool.submit(self._start_action_goal, goal_handle.request, cancelled)
            )
            if cancelled.is_set():
                task.cancel("the goal was cancelled")
            if not task.future.done():
                self._status.feedback_callbacks[goal_id] = self._create_feedback_callback(goal_handle)
            result: RunResult = await await_future(self._node, task.future)
        except InvalidError as error:
            result = RunResult("rejected", str(error), diagnostics=error.diagnostics)
        except (AgentError, OSError) as error:
            result = RunResult("stopped" if cancelled.is_set() else "refused", str(error))
        finally:
            for mapping in (self._status.feedback_callbacks, self._tasks, self._cancel_events):
                mapping.pop(goal_id, None)
        _set_terminal_state(goal_handle, result)
        spoken_response = to_printable(result.spoken_response)
        return self._action_type.Result(
            status=result.status, spoken_response=spoken_response, run_json=json.dumps(to_json_safe(result.to_dict()))
        )

    def _start_action_goal(self, request: Any, cancelled: Event) -> Task[RunResult]:
        who, (tree, inputs) = format_requester("the run_goal action", request), parse_tree_fields(request)
        if cancelled.is_set():
            raise AgentError("Stopped before anything started.")
        return self._agent.start_tree(tree, inputs, who=who) if tree else self._agent.start(request.goal, who=who)

    def _on_cancel_request(self, goal_handle: Any) -> Any:
        goal_id = bytes(goal_handle.goal_id.uuid)
        if cancelled := self._cancel_events.get(goal_id):
            cancelled.set()
        if task := self._tasks.get(goal_id):
            task.cancel("the goal was cancelled")
        return CancelResponse.ACCEPT

    def _create_feedback_callback(self, goal_handle: Any) -> Callable[[str, str], None]:
        return lambda stage, message: goal_handle.publish_feedback(
            self._action_type.Feedback(stage=stage, message=message)
        )


def format_requester(interface: str, request: Any) -> str:
    """Return the `who` of a `request` that has the field `requested_by`."""
    return f"{interface}, for {request.requested_by[:200] or 'an unnamed client'}"


def parse_tree_fields(request: Any) -> tuple[Tree | None, Scope]:
    """Return the tree and the inputs of `request`. The tree is None if it has a goal instead."""
    if bool(request.goal) == bool(request.tree_json):
        raise AgentError("Set exactly one of goal and tree_json.")
    if request.goal:
        return None, {}
    inputs = parse_document(request.inputs_json or "{}")
    if not isinstance(inputs, dict):
        raise AgentError(f"inputs_json must be a JSON object, not {request.inputs_json[:100]!r}.")
    return parse_tree(parse_document(request.tree_json)), inputs


def _set_terminal_state(goal_handle: Any, result: RunResult) -> None:
    """Abort the goal if `result` is unconfirmed: SUCCEEDED and CANCELED both imply that the robot has finished."""
    if result.ok and not result.unconfirmed:
        goal_handle.succeed()
    elif result.status == "stopped" and goal_handle.is_cancel_requested and not result.unconfirmed:
        goal_handle.canceled()
    else:
        goal_handle.abort()

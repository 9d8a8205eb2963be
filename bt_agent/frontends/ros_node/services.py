"""The node's services for the mission queue and for questions, and its topic of queue changes."""

from collections.abc import Callable
from concurrent.futures import Executor
from typing import Any

from bt_agent_interfaces.msg import Mission as MissionMessage
from bt_agent_interfaces.srv import AskQuestion, ListMissions, SelectMission, SubmitMission
from rclpy.callback_groups import ReentrantCallbackGroup

from bt_agent.agent import Agent
from bt_agent.diagnostics import AgentError
from bt_agent.frontends.remote import queue_commands
from bt_agent.frontends.ros_node.futures import await_future
from bt_agent.frontends.ros_node.goals import format_requester, parse_tree_fields
from bt_agent.queue.mission import Mission
from bt_agent.text import to_printable

MISSIONS_TOPIC_DEPTH = 100

# Takes a request, and returns the fields of its response. It may block, and raise AgentError.
type RequestHandler = Callable[[Any], dict[str, Any]]


def create_queue_services(node: Any, agent: Agent, pool: Executor) -> None:
    def submit_mission(request: Any) -> dict[str, Any]:
        tree, inputs = parse_tree_fields(request)
        mission = queue_commands.submit_mission(
            agent,
            format_requester("the submit_mission service", request),
            request.goal or None,
            tree=tree,
            inputs=inputs,
            priority=request.priority,
            start_at=request.start_at or None,
            cron=request.cron or None,
        )
        return _to_response_fields(mission) if mission else {"message": "The goal was to stop, so the agent stopped."}

    def list_missions(request: Any) -> dict[str, Any]:
        return {
            "total": len(agent.queue),
            "missions": [*map(_to_message, agent.missions(limit=request.limit, offset=request.offset))],
            "finished": [*map(_to_message, agent.queue.list_finished(queue_commands.MAX_FINISHED_COUNT))],
        }

    def cancel_mission(request: Any) -> dict[str, Any]:
        return _to_response_fields(agent.cancel_mission(request.id))

    def release_mission(request: Any) -> dict[str, Any]:
        return _to_response_fields(queue_commands.release_mission(agent, request.id))

    _create_service(node, SubmitMission, "~/submit_mission", submit_mission, pool)
    _create_service(node, ListMissions, "~/list_missions", list_missions, pool)
    _create_service(node, SelectMission, "~/cancel_mission", cancel_mission, pool)
    _create_service(node, SelectMission, "~/release_mission", release_mission, pool)
    publisher = node.create_publisher(MissionMessage, "~/missions", MISSIONS_TOPIC_DEPTH)
    agent.add_queue_listener(lambda mission: publisher.publish(_to_message(mission)))


def create_question_service(node: Any, agent: Agent, pool: Executor) -> None:
    def answer_question(request: Any) -> dict[str, Any]:
        result = agent.answer(request.question, who=format_requester("the ask service", request))
        sources = [*map(to_printable, result.sources)]
        return {"success": result.ok, "message": to_printable(result.spoken_response), "sources": sources}

    _create_service(node, AskQuestion, "~/ask", answer_question, pool)


def _create_service(node: Any, service_type: Any, name: str, handler: RequestHandler, pool: Executor) -> None:
    """`handler` runs on `pool`, and outside the default callback group, so that the node can always serve a stop."""

    async def on_request(request: Any, response: Any) -> Any:
        try:
            return service_type.Response(**await await_future(node, pool.submit(handler, request)))
        except (AgentError, OSError) as error:
            node.get_logger().info(to_printable(f"{name} failed: {error}"))
            if hasattr(response, "message"):
                response.message = to_printable(error)
            return response

    node.create_service(service_type, name, on_request, callback_group=ReentrantCallbackGroup())


def _to_response_fields(mission: Mission) -> dict[str, Any]:
    return {"success": True, "mission": _to_message(mission)}


def _to_message(mission: Mission) -> Any:
    data = mission.to_dict() | {"requested_by": mission.who}
    names = MissionMessage.get_fields_and_field_types().keys() - {"priority"}
    return MissionMessage(priority=mission.priority, **{name: to_printable(data[name] or "") for name in names})

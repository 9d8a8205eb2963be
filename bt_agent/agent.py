"""The public API for one robot. `Agent` creates the components, and delegates each method to one of them."""

import threading
from collections.abc import Callable, Iterable, Mapping
from contextlib import AbstractContextManager, ExitStack, closing
from datetime import datetime
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, cast

from bt_agent.answers.context import ReadContext
from bt_agent.diagnostics import AgentError
from bt_agent.execution.executor import Executor
from bt_agent.expressions.values import Scope, State
from bt_agent.manifest.loader import load_manifest
from bt_agent.manifest.manifest import Manifest
from bt_agent.planning.plan import Plan, PlanRequest
from bt_agent.robots.connect import connect_robot
from bt_agent.robots.protocol import Robot, RobotUnavailableError
from bt_agent.robots.python.robot import PythonSkillRobot
from bt_agent.robots.sim import SimRobot
from bt_agent.robots.sim.scenario import ScenarioSource, load_scenario
from bt_agent.safety.state_store import get_state_path
from bt_agent.safety.validator import Report, validate
from bt_agent.tasks.answering import AnswerService, describe_activity
from bt_agent.tasks.approval import ApprovalCallback, Job, QuestionCallback
from bt_agent.tasks.controls import RobotControls
from bt_agent.tasks.model_settings import ModelSettings
from bt_agent.tasks.process_hooks import register_stop_hook
from bt_agent.tasks.rclpy_signals import replace_rclpy_handlers
from bt_agent.tasks.responses import format_unconfirmed
from bt_agent.tasks.result import RunResult
from bt_agent.tasks.runner import TaskRunner
from bt_agent.tasks.scheduler import TaskScheduler
from bt_agent.tasks.service import TaskService
from bt_agent.tasks.site.recording import WaypointService
from bt_agent.tasks.site.reloader import Reloader, ReloadEvent, ReloadStatus
from bt_agent.tasks.stop_words import has_stop_prefix, normalise_command
from bt_agent.tasks.task import RecordListener, Task
from bt_agent.tasks.waypoint import Waypoint
from bt_agent.traces import reclaim_disk_space
from bt_agent.tree.files import load_tree
from bt_agent.tree.formats.parser import parse_tree
from bt_agent.tree.library import Library, load_library
from bt_agent.tree.nodes import Call
from bt_agent.tree.tree import Tree

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel
    from langchain_core.tools import BaseTool

    from bt_agent.llm.client import LlmClient
    from bt_agent.planning.memory import GoalMemory
    from bt_agent.planning.planner import Planner
    from bt_agent.queue.handle import MissionHandle
    from bt_agent.queue.mission import Mission
    from bt_agent.queue.mission_queue import MissionQueue

TreeSource = Tree | str | Path | dict[str, Any]


class Agent(RobotControls):
    """Plans and executes one task at a time on one robot. Every method is thread-safe.

    If `needs_approval`, a model's plan runs only if `approve` returns True for it. The back end gets `backend_options`.
    With `persist_stop`, a stop on a real robot also latches every later agent on that robot, until `reset`.
    With `remember_goals`, a goal whose plan was approved and succeeded needs no model when it comes again.
    Without `persist_queue`, the mission queue is kept in memory, apart from the stored one.
    """

    def __init__(
        self,
        manifest: Manifest | str | Path,
        *,
        backend: str | Robot = "sim",
        library: Iterable[str | Path] = (),
        model: "str | BaseChatModel | Planner | None" = None,
        model_timeout: float | None = None,
        model_options: Mapping[str, Any] | None = None,
        fallback_model: "str | BaseChatModel | None" = None,
        remember_goals: bool = True,
        max_replans: int = 2,
        observe: float | None = None,
        state: State | None = None,
        scenario: ScenarioSource | None = None,
        approve: ApprovalCallback | None = None,
        ask: QuestionCallback | None = None,
        on_record: RecordListener | None = None,
        persist_stop: bool = False,
        persist_queue: bool = True,
        **backend_options: Any,
    ) -> None:
        self.manifest = manifest if isinstance(manifest, Manifest) else load_manifest(manifest)
        directories = [library] if isinstance(library, str | Path) else list(library)
        self.library = load_library(self.manifest, directories)
        self.max_replans = max_replans
        chat_model = cast("str | BaseChatModel | None", model)
        if hasattr(model, "plan_goal"):  # A `Planner`. Importing that class would load the model libraries.
            self.planner, chat_model = cast("Planner", model), None
        self._model_settings = ModelSettings(chat_model, model_timeout, model_options, fallback_model)
        self._queue: MissionQueue | None = None
        self._queue_lock, self._persists_queue, self._is_closed = threading.Lock(), persist_queue, False
        initial_state, sim_options = _load_initial_state(self.manifest, backend, state, scenario)
        backend_options |= sim_options
        with ExitStack() as stack:
            self.robot = (
                connect_robot(self.manifest, backend, **backend_options) if isinstance(backend, str) else backend
            )
            self.backend = backend if isinstance(backend, str) else "custom" if self.robot.address else "sim"
            stack.callback(self.robot.close)
            self._answers = AnswerService(
                self.backend,
                self._list_models,
                node_handle=getattr(self.robot, "node_handle", None),
                **{name: backend_options[name] for name in ("namespace", "url") if name in backend_options},
            )
            stack.callback(self._answers.close)
            address = self.robot.address
            lock_path = get_state_path(self.manifest, address).with_suffix(".worker") if address else None
            robot = stack.enter_context(closing(PythonSkillRobot(self.manifest, self.robot, lock_path)))
            reclaim_disk_space()
            super().__init__(Executor(self.manifest, robot, self.library, persist_stop=persist_stop))
            self._scheduler = TaskScheduler(
                self._executor, self.manifest, self.backend, is_real_robot=bool(self.robot.address)
            )
            self._reloader = Reloader(
                self.manifest, self.library, directories, self._apply_version, self._scheduler.call_if_idle
            )
            self._scheduler.on_idle = self._reloader.apply_staged
            self._waypoints = WaypointService(self._reloader, self._executor, is_simulated=not address)
            self._tasks = TaskService(
                host=self,
                executor=self._executor,
                reloader=self._reloader,
                answers=self._answers,
                waypoints=self._waypoints,
                approve=approve,
                ask=ask,
                uses_memory=remember_goals,
                observer_period=observe,
            )
            if isinstance(self.robot, SimRobot):
                self.robot.is_run_active = lambda: self._executor.is_running
            self._executor.before_stop = self._scheduler.mark_tasks_cancelled
            self._connect_stop_sources(stack, backend, backend_options)
            stack.callback(self._scheduler.close)
            stack.callback(self._close_queue)
            if on_record:
                self.add_listener(on_record)
            for key, value in initial_state.items():
                if not self.manifest.variables_by_key[key].is_sensed:
                    self.override_state(key, value)
            self._exit_stack = stack.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        if error_type and self._executor.has_commanded:
            self.stop(f"{error_type.__name__} was raised", persist=False)
        self.close()

    def close(self) -> None:
        """Cancel every task, wait for it to finish, and close the robot."""
        self._exit_stack.close()

    # Tasks.

    @property
    def busy(self) -> bool:
        return self._scheduler.is_busy

    @property
    def needs_approval(self) -> bool:
        """Whether a model's plan can act on the real world, and so runs only if `approve` returns True for it."""
        return bool(self.robot.address or self.list_acting_python_skills())

    def list_acting_python_skills(self) -> list[str]:
        """Return the Python skills that can act and that no scenario replaces. They run for real in a simulator."""
        skills = (each for each in self.manifest.skills.values() if each.interface.type == "python" and each.can_act)
        return [
            each.name for each in skills if not (isinstance(self.robot, SimRobot) and self.robot.is_overridden(each))
        ]

    def run(self, goal: str, *, who: str | None = None) -> RunResult:
        """Plan and execute the natural-language `goal`."""
        return self.start(goal, who=who).result()

    def run_tree(self, tree: TreeSource, inputs: Scope | None = None, *, who: str | None = None) -> RunResult:
        """Validate and execute `tree`, without a model or approval."""
        return self.start_tree(tree, inputs, who=who).result()

    def call(self, skill: str, args: Scope | None = None, *, who: str | None = None) -> RunResult:
        """Execute one skill or library tree. The values of `args` are literals, never references."""
        return self.run_tree(Tree(Call(target=skill, args=dict(args or {}))), who=who)

    def start(
        self,
        goal: str,
        *,
        who: str | None = None,
        interrupt: bool = False,
        approve: ApprovalCallback | None = None,
        ask: QuestionCallback | None = None,
    ) -> Task[RunResult]:
        """Start `goal` without blocking. A busy agent refuses it, unless `interrupt` cancels the active task.

        `approve` and `ask` take precedence over the constructor's callbacks, for this task only.
        """
        if self.is_stop_request(goal):
            self.stop("the goal was to stop")
            result = RunResult("stopped", "Stopping. No work is taken until reset.")
            return self._scheduler.reject_task(result, who, goal)

        def run_goal(runner: TaskRunner) -> RunResult:
            def schedule_plan(plan: Plan, request: PlanRequest) -> RunResult | None:
                return self.queue.schedule_plan(runner, plan, request) if plan.has_schedule else None

            return self._tasks.run_goal(runner, PlanRequest(goal, {}), schedule_plan)

        function = partial(self._tasks.run_task, run_goal, needs_approval=True, approve=approve, ask=ask)
        return self._scheduler.try_submit_task(function, who, goal, interrupt)

    def start_tree(
        self,
        tree: TreeSource,
        inputs: Scope | None = None,
        *,
        who: str | None = None,
        interrupt: bool = False,
        needs_approval: bool = False,
        approve: ApprovalCallback | None = None,
    ) -> Task[RunResult]:
        """Start `tree` without blocking. Set `needs_approval` for a model's tree; `approve` applies only then."""
        create_job = partial(Job, self._to_tree(tree, inputs), dict(inputs or {}))

        def run_job(runner: TaskRunner) -> RunResult:
            return runner.run_job(create_job(runner.manifest, runner.library))

        function = partial(self._tasks.run_task, run_job, needs_approval=needs_approval, approve=approve)
        return self._scheduler.try_submit_task(function, who, None, interrupt)

    def plan(self, goal: str, *, who: str | None = None) -> Plan:
        """Plan and validate `goal` without executing it. Raises ModelError if the model's response is unusable."""
        task: Task[Plan] = self._scheduler.submit_task(partial(self._tasks.plan_goal, goal), who, goal)
        return task.result()

    def check(self, tree: TreeSource, inputs: Scope | None = None) -> Report:
        """Validate `tree` against the current state."""
        return validate(self._to_tree(tree, inputs), self.manifest, self.library, self.state(), inputs)

    def tools(self) -> "list[BaseTool]":
        """Return a LangChain tool for each skill, and one that reads the state. Calls need approval as plans do."""
        from bt_agent.tasks.tools import create_langchain_tools

        def call_skill(skill: str, args: Scope) -> RunResult:
            tree = Tree(Call(target=skill, args=dict(args)))
            return self.start_tree(tree, who="langchain tool", needs_approval=True).result()

        return create_langchain_tools(self.manifest, call_skill, self.state)

    def is_stop_request(self, goal: str) -> bool:
        """Return whether `goal` is a bare stop or, while the agent is busy, starts with a stop word."""
        return normalise_command(goal) == "stop" or (self.busy and has_stop_prefix(goal))

    def add_listener(self, listener: RecordListener) -> None:
        """Call `listener` with each trace record of every later task."""
        self._scheduler.listeners.append(listener)

    # The mission queue.

    @property
    def queue(self) -> "MissionQueue":
        """The mission queue, which is opened on first use. Opening it starts no mission."""
        from bt_agent.queue.mission_queue import MissionQueue

        with self._queue_lock:
            if self._queue is None:
                if self._is_closed:
                    raise AgentError("The agent is closed.")
                self._queue = MissionQueue(self._tasks, self._scheduler, self._persists_queue)
            return self._queue

    def submit(
        self,
        goal: str | None = None,
        *,
        tree: TreeSource | None = None,
        inputs: Scope | None = None,
        priority: int = 0,
        start_at: datetime | str | None = None,
        cron: str | None = None,
        who: str | None = None,
        needs_approval: bool = False,
    ) -> "MissionHandle":
        """Queue `goal`, or `tree` with `inputs`, and start the queue. Set `needs_approval` for a model's tree.

        A higher `priority` runs first, and suspends a lower one at a safe point. Raises AgentError for a bad argument.
        """
        if (goal is None) == (tree is None) or (inputs and tree is None):
            raise AgentError("Give either a goal, or a tree with any inputs.")
        if goal and not (start_at or cron) and self.is_stop_request(goal):
            from bt_agent.queue.handle import MissionHandle

            return MissionHandle.from_result(self._executor, goal, self.run(goal, who=who))
        manifest, library = self._reloader.get_next_version()
        job = None if tree is None else Job(self._to_tree(tree, inputs), dict(inputs or {}), manifest, library)
        return self.queue.submit_mission(job or goal or "", priority, start_at, cron, who, needs_approval)

    def start_queue(self, *, approve: ApprovalCallback | None = None, ask: QuestionCallback | None = None) -> None:
        """Run the stored missions. For every mission, `approve` and `ask` take precedence over the constructor's."""
        self.queue.start_missions(approve, ask)

    def missions(self, limit: int | None = None, offset: int = 0) -> "list[Mission]":
        """Return the unfinished missions in the order in which they will run. The held ones are last."""
        return self.queue.list_missions(limit, offset)

    def cancel_mission(self, mission_id: str) -> "Mission":
        """Remove a mission from the queue, and halt it if it is running. Raises AgentError if it is not there."""
        return self.queue.cancel_mission(mission_id)

    def release_mission(self, mission_id: str) -> "MissionHandle":
        """Return a held mission to the queue, and start the queue. Raises AgentError if it is not held."""
        return self.queue.release_mission(mission_id)

    def add_queue_listener(self, listener: "Callable[[Mission], None]") -> None:
        """Call `listener` with a mission after each change of it, in order, on the queue's thread."""
        self.queue.add_listener(listener)

    # Questions.

    def answer(self, question: str, *, who: str | None = None) -> RunResult:
        """Answer `question` with read-only tools, also while the agent is busy or stopped. Commands nothing."""
        return self._answers.answer_question(question, self.create_read_context(), who)

    def start_log_capture(self) -> None:
        """Buffer the errors on /rosout from now on, rather than from the first question. ROS retains them for 10 s."""
        if self._answers.connect_graph:
            self._answers.connect_graph()

    def create_read_context(self, task: Task[Any] | None = None) -> ReadContext:
        """Return the getters that the read-only tools use. They omit `task`, which is the question's own."""

        def describe_agent() -> str:
            goals = [each.goal for each in self._scheduler.tasks if not (each is task or each.has_ended)]
            warning = f" {format_unconfirmed(skills, self.manifest)}" if (skills := self.unconfirmed) else ""
            return describe_activity(self.stop_reason, self.paused, goals) + warning

        return ReadContext(
            self.manifest,
            self.backend,
            self.state,
            describe_agent,
            lambda limit: [mission.to_dict() for mission in self.missions(limit)],
            self._answers.connect_graph,
            task.trace.path if task else None,
        )

    def create_read_tools(self) -> "list[BaseTool]":
        """Return the read-only tools of `answer`, as LangChain tools."""
        from bt_agent.answers.langchain_tools import create_read_tools

        return create_read_tools(self.create_read_context)

    # Reloading and waypoints.

    @property
    def reload_error(self) -> str | None:
        """Why the files' latest content is not in use, or None if it is or will be."""
        return str(error) if (error := self._reloader.error) else None

    def reload(self) -> ReloadStatus:
        """Read the manifest and the library again. A change applies at once, or else when the active task ends.

        Raises AgentError for a faulty edit, and keeps the previous version.
        """
        return self._reloader.reload_files()

    def watch_files(self) -> AbstractContextManager[None]:
        """Call `reload` whenever one of its files changes, inside the block."""
        from bt_agent.tasks.site.watcher import watch_files

        return watch_files(self._reloader)

    def add_reload_listener(self, listener: Callable[[ReloadEvent], None]) -> None:
        """Call `listener` when a change is applied, deferred or rejected. It must not block or start a task."""
        self._reloader.listeners.append(listener)

    def remove_reload_listener(self, listener: Callable[[ReloadEvent], None]) -> None:
        self._reloader.listeners.remove(listener)

    def add_waypoint(self, name: str, *, replace: bool = False, type_name: str | None = None) -> Waypoint:
        """Save the robot's present pose as `name`, and reload. A simulator writes no file. Raises AgentError."""
        return self._waypoints.add_waypoint(name, type_name, replace)

    # The model and remembered goals.

    @cached_property
    def planner(self) -> "Planner":
        manifest, library = self.manifest, self.library
        # Assigned before the comparison, so that a concurrent reload updates it either here or in `_apply_version`.
        self.planner = planner = self._model_settings.create_planner(manifest, library)
        if self.manifest is not manifest or self.library is not library:
            planner.apply_manifest(self.manifest, self.library)
        return planner

    def preload_model(self) -> None:
        """Load the model ahead of the first goal, unless a goal is remembered: the model may then never be needed."""
        if not (self._tasks.uses_memory and self.list_remembered_goals()):
            self.planner.load_model()

    def list_remembered_goals(self) -> list[str]:
        """Return the goals that are remembered for this manifest and library."""
        return self._goal_memory.list_goals()

    def forget_goals(self, goal: str | None = None) -> list[str]:
        """Forget `goal`, or every goal if it is None, so that the model plans it again. Returns the forgotten goals."""
        previous_goals = self.list_remembered_goals()
        if goal is None:
            self._goal_memory.delete_answers()
        else:
            self._goal_memory.delete_answer(goal)
        remaining_goals = set(self.list_remembered_goals())
        return [text for text in previous_goals if text not in remaining_goals]

    @cached_property
    def _goal_memory(self) -> "GoalMemory":
        from bt_agent.planning.functions import FunctionRegistry
        from bt_agent.planning.memory import GoalMemory

        return GoalMemory(FunctionRegistry(self.manifest, self.library))

    def _connect_stop_sources(self, stack: ExitStack, backend: str | Robot, backend_options: Mapping[str, Any]) -> None:
        """Let signals and ROS services stop the robot. The signal hook stays until `stack` has closed the executor."""
        if backend != "sim" or backend_options.get("real_time"):  # Virtual time needs no stop on a signal.
            replace_rclpy_handlers()
            stack.enter_context(register_stop_hook(self._scheduler.stop_and_wait))
        stack.callback(self._executor.close)
        if backend == "ros" and "context" not in backend_options:  # The owner of `context` provides the node.
            from bt_agent.execution.ros.controls import open_ros_controls

            stack.enter_context(open_ros_controls(self._executor, self.robot))

    def _close_queue(self) -> None:
        with self._queue_lock:
            self._is_closed = True
        if self._queue is not None:
            self._queue.close()

    def _apply_version(self, manifest: Manifest, library: Library) -> None:
        self._executor.apply_manifest(manifest, library)
        self.manifest, self.library, self._scheduler.manifest = manifest, library, manifest
        vars(self).pop("_goal_memory", None)
        if "planner" in vars(self):  # Creating one would import the model libraries.
            self.planner.apply_manifest(manifest, library)

    def _list_models(self) -> "list[LlmClient]":
        return [self.planner.model, *filter(None, [self._model_settings.create_fallback_client()])]

    def _to_tree(self, source: TreeSource, inputs: Scope | None) -> Tree:
        if isinstance(source, str | Path):
            return load_tree(source, self.manifest, self.library, open_inputs=bool(inputs))
        return source if isinstance(source, Tree) else parse_tree(source)


def _load_initial_state(
    manifest: Manifest, backend: str | Robot, state: State | None, scenario: ScenarioSource | None
) -> tuple[State, dict[str, Any]]:
    """Return `state` over that of `scenario`, and the back end options that pass both to the simulator."""
    initial_state = manifest.validate_state(state or {})
    if scenario is None:
        return initial_state, {"state": initial_state} if backend == "sim" else {}
    if backend != "sim":
        raise RobotUnavailableError(f"scenario needs backend='sim', not {backend!r}. Remove one of them.")
    script = load_scenario(scenario, manifest)
    initial_state = script.state | initial_state
    return initial_state, {"state": initial_state, "scenario": script}

"""The status snapshot that the page polls. External text is escaped, so that it cannot hide or reorder a plan."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from bt_agent.expressions.values import Value, format_value, is_number
from bt_agent.frontends.remote.mission import RemoteMission, TimelineEntry
from bt_agent.frontends.remote.session import AgentSession, parse_request_tree
from bt_agent.frontends.web.tree_rows import DiagnosticView, TreeRow, build_live_rows, build_plan_rows
from bt_agent.manifest.state import StateVariable
from bt_agent.tasks.approval import Proposal, Question
from bt_agent.tasks.responses import format_unconfirmed
from bt_agent.tasks.result import RunStatus
from bt_agent.text import to_printable


@dataclass
class VariableView:
    """A state variable. `value` is null while it is unknown."""

    key: str
    value: str | None
    units: str
    sensed: bool
    choices: list[str]


@dataclass
class PromptView:
    """A pending proposal or question. A reply must give its unique `id`.

    An approval covers every run of `schedule`, if there is one. With `waypoint`, it saves that name and runs nothing.
    """

    id: str
    kind: Literal["approval", "question"]
    text: str
    fingerprint: str | None = None
    schedule: str = ""
    waypoint: str | None = None


@dataclass
class MissionView:
    """`findings` are those that belong to no row. `unconfirmed` warns that the robot may have moved after the end.

    `replan_cause` reports the failed run that the displayed plan follows, until the mission ends. `ignored`
    holds the parts of the goal that no step serves, and `remembered` is set if the plan needed no model.
    `savable_run_id` is set once a goal or a tree from outside the queue has succeeded without a replan.
    """

    id: str
    who: str
    goal: str | None
    phase: Literal["planning", "waiting", "running"] | RunStatus
    over: bool
    lines: list[TimelineEntry]
    activity_count: int
    message: str = ""
    replan_cause: str = ""
    ignored: list[str] = field(default_factory=list)
    remembered: bool = False
    inputs: str = ""
    bounds: str = ""
    rows: list[TreeRow] = field(default_factory=list)
    findings: list[DiagnosticView] = field(default_factory=list)
    unconfirmed: bool = False
    waiting: PromptView | None = None
    queue_id: str | None = None
    savable_run_id: str | None = None
    sources: list[str] = field(default_factory=list)


@dataclass
class ConsoleStatus:
    """`address` is null on the simulator. `stopped` holds the reason for as long as a stop is latched.

    `unconfirmed_skills` have an unconfirmed goal or an undelivered stop value, which `warning` describes.
    `reload_error` is the reason that the latest edit of the manifest or the library was not loaded.
    """

    robot: str
    address: str | None
    needs_approval: bool
    stopped: str | None
    paused: bool
    unconfirmed_skills: list[str]
    warning: str
    reload_error: str
    state: list[VariableView]
    observations: list[str]
    mission: MissionView | None


def build_status(session: AgentSession) -> ConsoleStatus:
    agent, state = session.agent, session.agent.state()
    stop_reason, unconfirmed_skills = agent.stop_reason, agent.unconfirmed
    variables = [
        VariableView(
            key,
            _format_state_value(state[key], variable) if key in state else None,
            variable.units,
            variable.is_sensed,
            _list_choices(variable),
        )
        for key, variable in agent.manifest.variables_by_key.items()
    ]
    return ConsoleStatus(
        robot=agent.manifest.robot,
        address=agent.robot.address,
        needs_approval=session.needs_approval,
        stopped=None if stop_reason is None else to_printable(stop_reason),
        paused=agent.paused,
        unconfirmed_skills=list(unconfirmed_skills),
        warning=format_unconfirmed(unconfirmed_skills, agent.manifest) if unconfirmed_skills else "",
        reload_error=to_printable(agent.reload_error or ""),
        state=variables,
        observations=list(session.observations),
        mission=_build_mission_view(session, session.mission) if session.mission else None,
    )


def _format_state_value(value: Value, variable: StateVariable) -> str:
    """Format `value`. A pose is rounded to two decimals, and omits its optional components that are 0."""
    if variable.type == "pose" and value:
        rounded = {key: round(float(part), 2) + 0.0 if is_number(part) else part for key, part in value.items()}
        value = {key: part for key, part in rounded.items() if part or key in {"x", "y"}}
    return to_printable(format_value(value))


def _list_choices(variable: StateVariable) -> list[str]:
    """Return the values that an override may set, if the type has finitely many."""
    choices: list[Value] = [True, False] if variable.type == "boolean" else list(variable.enum or ())
    return [format_value(choice) for choice in choices + [None] * bool(choices and variable.optional)]


def _build_mission_view(session: AgentSession, mission: RemoteMission) -> MissionView:
    agent, prompt, result = session.agent, session.broker.pending, mission.get_result()
    plan, has_begun = mission.plan, mission.has_begun
    # The reads above are not atomic: never send a proposal's id with the rows of another plan.
    if result or (isinstance(prompt, Proposal) and not (plan and plan.report is prompt.report and not has_begun)):
        prompt = None
    view = MissionView(
        id=mission.id,
        who=mission.who,
        goal=mission.goal and to_printable(mission.goal),
        phase=result.status if result else "waiting" if prompt else "running" if mission.is_executing else "planning",
        over=result is not None,
        lines=list(mission.lines),
        activity_count=mission.activity[-1].number if mission.activity else 0,
        message=to_printable(result.spoken_response if result else plan.spoken_response if plan else ""),
        unconfirmed=bool(result and result.unconfirmed),
        sources=list(map(to_printable, result.sources if result else ())),
        queue_id=mission.queue_id,
    )
    if result and result.status == "succeeded" and has_begun and not (result.replans or mission.queue_id):
        view.savable_run_id = Path(result.trace or "").stem
    diagnostics = result.diagnostics if result else ()
    if plan and plan.waypoint:  # Its tree is a placeholder.
        plan = None
    if plan:
        view.inputs = to_printable(format_value(dict(plan.inputs))[1:-1])
        view.replan_cause = "" if result else to_printable(plan.replan_cause)
        view.ignored = [to_printable(part) for part in (result or plan).ignored]
        view.remembered = plan.is_remembered
        if plan.report and view.phase != "rejected":
            view.bounds = plan.report.bounds
            diagnostics = diagnostics or plan.report.diagnostics
    if has_begun and (node_view := agent.view()):
        view.rows = build_live_rows(node_view)
    elif plan or (mission.last_validated_tree and diagnostics):
        tree = plan.tree if plan else parse_request_tree(mission.last_validated_tree)
        view.rows, view.findings = build_plan_rows(tree, agent.manifest, agent.library, diagnostics)
    else:
        view.findings = [DiagnosticView.from_diagnostic(diagnostic) for diagnostic in diagnostics]
    if isinstance(prompt, Proposal):
        waypoint = to_printable(prompt.waypoint.name) if prompt.waypoint else None
        view.waiting = PromptView(prompt.id, "approval", view.message, prompt.fingerprint, prompt.schedule, waypoint)
    elif isinstance(prompt, Question):
        view.waiting = PromptView(prompt.id, "question", to_printable(prompt.text))
    return view

"""The terminal interface of an agent: prints plans and progress, and prompts for approvals and answers."""

from collections.abc import Mapping
from contextlib import ExitStack, suppress
from queue import Empty, SimpleQueue
from typing import Any

import typer

from bt_agent.agent import Agent
from bt_agent.expressions.values import Scope, format_value
from bt_agent.frontends.cli.live_tree import LiveTree
from bt_agent.frontends.cli.output import STATUS_COLORS, CommandOutput
from bt_agent.frontends.cli.stdin_reader import StdinReader, is_affirmative
from bt_agent.frontends.cli.verbose import is_verbose
from bt_agent.progress import report_progress
from bt_agent.queue.mission import Mission
from bt_agent.tasks.approval import ApprovalBroker, Proposal, Question, Unreviewed
from bt_agent.tasks.responses import REMEMBERED_NOTICE, format_ignored, format_status
from bt_agent.tasks.result import RunResult
from bt_agent.tasks.task import Task
from bt_agent.tree.tree import Tree

# A Task has ended, and a RunResult is an answer. None means that no prompt is pending.
type TerminalEvent = Mapping[str, Any] | Proposal | Question | Task[RunResult] | RunResult | Mission | None

EVENT_TIMEOUT = 0.1


class Terminal:
    """Runs tasks on `agent`. The calling thread does all printing and prompting."""

    def __init__(self, agent: Agent, output: CommandOutput, *, auto_approve: bool) -> None:
        self.agent, self.output, self.stdin = agent, output, StdinReader()
        self._auto_approve = auto_approve
        self._is_input_closed = False
        self._can_ask = self.stdin.is_terminal and not output.as_json
        self._events: SimpleQueue[TerminalEvent] = SimpleQueue()
        self._broker = ApprovalBroker(lambda: self._events.put(self._broker.pending))
        self._prompt: Proposal | Question | None = None
        self._was_proposal_withdrawn = False
        self._task: Task[RunResult] | None = None
        self._live_tree = LiveTree(agent.view)
        self._planning_phase = ExitStack()
        agent.add_listener(self._events.put)
        output.print_backend(agent)

    @property
    def _needs_review(self) -> bool:
        return self.agent.needs_approval and not self._auto_approve

    def run_goal(self, goal: str, *, show_planning: bool = False) -> RunResult:
        """Plan and run `goal`. `show_planning` reports progress until the first plan, and overwrites typed text."""
        ask = self._broker.request_answer if self._can_ask else None
        with self._planning_phase:
            if show_planning:
                self._planning_phase.enter_context(report_progress("Planning"))
            return self._monitor_task(self.agent.start(goal, approve=self._request_approval, ask=ask))

    def run_tree(self, tree: Tree, inputs: Scope) -> RunResult:
        return self._monitor_task(self.agent.start_tree(tree, inputs))

    def _monitor_task(self, task: Task[RunResult]) -> RunResult:
        """Process events until `task` ends, then print and return its result."""
        self._task, self._was_proposal_withdrawn = task, False
        task.future.add_done_callback(lambda _: self._events.put(task))
        try:
            while self._task:
                with suppress(Empty):
                    self._process_event()
        finally:
            self._live_tree.close()
        result = task.result()
        if task.goal is None or is_verbose():  # They address the author of the tree.
            self.output.print_diagnostics(result.diagnostics)
        self._print_result(result)
        return result

    def _print_result(self, result: RunResult) -> None:
        color = "red" if result.unconfirmed else STATUS_COLORS.get(result.status, "yellow")
        self.output.print_line(f"{format_status(result.status)}. {result.spoken_response}", color)
        if result.sources:
            self.output.print_line(result.source_notice, "blue")
        if result.ignored and result.ok:
            self.output.print_line(format_ignored(result.ignored), "yellow")

    def _process_event(self) -> None:
        if self._prompt and self._events.empty():
            self._reply_to_prompt(self._prompt, self.stdin.read_line())
        else:
            self._print_event(self._events.get(timeout=EVENT_TIMEOUT))

    def _reply_to_prompt(self, prompt: Proposal | Question, line: str | None) -> None:
        self._prompt, self._is_input_closed, line = None, line is None, line or ""
        was_replaced, self._was_proposal_withdrawn = self._was_proposal_withdrawn, False
        if self.agent.is_stop_request(line):
            self.agent.stop("stop was typed")
        elif was_replaced and isinstance(prompt, Proposal) and is_affirmative(line):
            self.output.print_line("This plan replaced one that was waiting. Read it, then answer again.", "yellow")
            self._print_approval_prompt(prompt)
        else:
            self._broker.submit_reply(prompt.id, line if isinstance(prompt, Question) else is_affirmative(line))

    def _request_approval(self, proposal: Proposal) -> bool | Unreviewed:
        if self._needs_review:
            return self._broker.request_approval(proposal) or (Unreviewed.DECLINED if self._is_input_closed else False)
        self._events.put(proposal)
        return self._auto_approve or Unreviewed.ALLOWED

    def _print_event(self, event: TerminalEvent) -> None:
        if not isinstance(event, Mapping):
            self._planning_phase.close()
        match event:
            case None if self._prompt:
                self._was_proposal_withdrawn, self._prompt = isinstance(self._prompt, Proposal), None
                self.output.print_line("The request was withdrawn.", "yellow")
            case Task():
                self._task = None
            case RunResult():
                self._print_result(event)
            case Proposal():
                self._print_proposal(event)
                if self._needs_review:
                    self.stdin.discard_input()
                    self._print_approval_prompt(event)
            case Question():
                self._prompt = event
                self.output.print_line(event.text, "yellow")
            case {"kind": "verdict", "ok": True, "diagnostics": warnings} if self._task and self._task.goal is None:
                # A model's plan is shown with its warnings.
                for warning in warnings:
                    self.output.print_warning(warning)
            case {"kind": "observation", "text": text}:
                self.output.print_line(f"Observed: {text}", "magenta")
            case Mapping():
                self._live_tree.on_record(event)

    def _print_proposal(self, proposal: Proposal) -> None:
        output, job = self.output, proposal.job
        if proposal.waypoint:
            output.print_line(proposal.spoken_response)
            return
        if proposal.replan_cause:
            output.print_line(proposal.replan_cause, "red")
        output.print_line(f"{'Replan' if proposal.replan_cause else 'Plan'}: {proposal.spoken_response}")
        output.print_tree(job.tree, job.library)
        if job.inputs:
            output.print_line(f"Inputs: {format_value(dict(job.inputs))}")
        output.print_diagnostics(proposal.report.diagnostics)
        output.print_line(f"Valid on every path; {proposal.report.bounds}.")
        if proposal.is_remembered:
            output.print_line(REMEMBERED_NOTICE)
        if proposal.ignored:
            output.print_line(format_ignored(proposal.ignored), "yellow")
        if proposal.schedule:
            output.print_line(f"Schedule: {proposal.schedule}.", "yellow")

    def _print_approval_prompt(self, proposal: Proposal) -> None:
        self._prompt, when = proposal, ", on this schedule" if proposal.schedule else ""
        target = "on the real robot" if self.agent.robot.address else "with the real Python skills"
        question = "Save it?" if proposal.waypoint else f"Run it {target}{when}?"
        typer.secho(f"{question} [y/N] ", bold=True, nl=not self.stdin.is_terminal)

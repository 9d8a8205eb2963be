"""The read-eval-print loop of `bt-agent chat`."""

from collections import deque
from contextlib import suppress
from queue import Empty
from threading import Thread

import typer

from bt_agent.agent import Agent
from bt_agent.diagnostics import AgentError
from bt_agent.frontends.cli.output import CommandOutput
from bt_agent.frontends.cli.queue import PAGE_SIZE, print_response
from bt_agent.frontends.cli.terminal import EVENT_TIMEOUT, Terminal, TerminalEvent
from bt_agent.frontends.remote import queue_commands
from bt_agent.home import get_user_name
from bt_agent.queue.mission import Mission
from bt_agent.queue.record import MAX_PRIORITY
from bt_agent.tasks.approval import Proposal, Question, Unreviewed
from bt_agent.tasks.result import RunResult
from bt_agent.tasks.stop_words import normalise_command

# Each is the name of an `Agent` method.
_CONTROLS = ("stop", "reset", "pause", "resume")


class Repl(Terminal):
    """Runs goals in sequence, and the missions of the agent's queue. It keeps reading input while each runs."""

    def __init__(self, agent: Agent, output: CommandOutput, *, auto_approve: bool) -> None:
        super().__init__(agent, output, auto_approve=auto_approve)
        self._pending_lines: deque[str | None] = deque()
        self._running_mission_id: str | None = None  # According to the events that have been printed.
        self.is_closing = False
        self._can_ask = True  # Also from a pipe: the next line is the answer.
        agent.add_queue_listener(self._events.put)

    def run_loop(self) -> None:
        self.output.print_line(f"Type a goal, or one of: {', '.join(_CONTROLS)}, state, queue, quit.")
        if (reason := self.agent.stop_reason) is not None:
            self.output.print_warning(f"The agent is stopped ({reason}). When it is safe, type reset.")
        ask = self._broker.request_answer if self.stdin.is_terminal else None
        self.agent.start_queue(approve=self._request_mission_approval, ask=ask)
        try:
            while (line := self._read_line()) is not None and line.lower() not in {"quit", "exit"}:
                self._start_goal(line)
            self._halt_queue()
        finally:
            self._live_tree.close()

    def _halt_queue(self) -> None:
        """Stop the running mission before the exit, and print its result, which may be unconfirmed."""
        if self._find_due_mission():
            self.agent.stop("the chat was closed", persist=False)
        while self.agent.queue.active_task or self._running_mission_id or not self._events.empty():
            with suppress(Empty):
                self._print_event(self._events.get(timeout=EVENT_TIMEOUT))

    def _request_mission_approval(self, proposal: Proposal) -> bool | Unreviewed:
        """A line from a pipe was written for another plan, so it must not approve a queued mission."""
        if self._needs_review and not self.stdin.is_terminal:
            return Unreviewed.DECLINED
        return self._request_approval(proposal)

    def _read_line(self) -> str | None:
        """Process events until a goal can start. One from a pipe waits for the missions that are due."""
        self._print_input_prompt()
        while not self.is_closing:
            can_start = self._pending_lines and (
                self.stdin.is_terminal or not (self._find_due_mission() or self._running_mission_id)
            )
            if can_start and self._events.empty():
                return self._pending_lines.popleft()
            with suppress(Empty):
                self._process_event()
        return None

    def _print_input_prompt(self) -> None:
        if self.stdin.is_terminal and not (self._pending_lines or self._task or self._running_mission_id):
            typer.echo("> ", nl=False)

    def _find_due_mission(self) -> Mission | None:
        """Return the mission that is running, or that the queue is about to start."""
        is_held = self.agent.stopped or self.agent.paused or self.agent.unconfirmed
        statuses = {"running"} if is_held else {"running", "suspended", "queued"}
        return next((mission for mission in self.agent.missions(limit=1) if mission.status in statuses), None)

    def _start_goal(self, goal: str) -> None:
        """Run `goal` now, or else queue it ahead of the mission that is due, which it then suspends."""
        if mission := self._find_due_mission():
            self._run_queue_command("add", goal, min(mission.priority + 1, MAX_PRIORITY))
        else:
            self.run_goal(goal)

    def _handle_command(self, line: str) -> bool:
        """Execute `line` if it is a control command, which bypasses the model. Return whether it was."""
        command = "stop" if self.agent.is_stop_request(line) else normalise_command(line)
        if command == "state":
            self.output.print_state(self.agent.manifest, self.agent.state())
        elif command in _CONTROLS:
            getattr(self.agent, command)()
            self.output.print_line(
                "Stopped. Type reset to continue." if command == "stop" else f"{command.capitalize()}: done."
            )
        return command == "state" or command in _CONTROLS or self._handle_side_request(line)

    def _handle_side_request(self, line: str) -> bool:
        """Execute `line` if it is a queue command, or a question during a run. Return whether it was."""
        match line.split(maxsplit=2):
            case ["queue"] | ["queue", "list"]:
                print_response(self.output, queue_commands.describe_queue(self.agent, PAGE_SIZE, 0))
            case ["queue", "add" | "cancel" | "release" as command, *argument]:
                self._run_queue_command(command, "".join(argument))
            case _ if self._is_side_question(line):
                Thread(target=self._answer_question, args=(line,), daemon=True).start()
            case _:
                return False
        return True

    def _is_side_question(self, line: str) -> bool:
        is_question = line.endswith("?") and not self.agent.is_stop_request(line)
        return is_question and self.stdin.is_terminal and self.agent.busy

    def _run_queue_command(self, command: str, argument: str, priority: int = 0) -> None:
        """The queue's listener prints the change."""
        try:
            if command != "add":
                (self.agent.cancel_mission if command == "cancel" else self.agent.release_mission)(argument)
            elif not queue_commands.submit_mission(self.agent, get_user_name(), argument, priority=priority):
                self.output.print_line("Stopped. Type reset to continue.")
        except AgentError as error:
            self.output.print_line(error, "red")

    def _answer_question(self, question: str) -> None:
        try:
            self._events.put(self.agent.answer(question))
        except AgentError as error:
            self._events.put(RunResult("refused", str(error)))

    def _process_event(self) -> None:
        """Also read input. A new goal from a terminal cancels the running goal; one from a pipe waits for it."""
        if self._prompt and self._pending_lines and self._events.empty() and not self.stdin.is_terminal:
            self._reply_to_prompt(self._prompt, self._pending_lines.popleft())
        elif self._prompt or not self._events.empty() or None in self._pending_lines:
            super()._process_event()
        elif (line := self.stdin.read_line()) != "" and not (line and self._handle_command(line)):
            self._pending_lines.append(line)
            if self._task and self.stdin.is_terminal:
                self._task.cancel("a new instruction came")
        else:
            self._print_input_prompt()

    def _reply_to_prompt(self, prompt: Proposal | Question, line: str | None) -> None:
        """A queue command or a question is no decision on a proposal, which stays pending."""
        if isinstance(prompt, Proposal) and line and self._handle_side_request(line):
            self._print_approval_prompt(prompt)
        else:
            super()._reply_to_prompt(prompt, line)

    def _print_event(self, event: TerminalEvent) -> None:
        if not isinstance(event, Mission):
            super()._print_event(event)
            return
        if self.stdin.is_terminal and not self._prompt:
            typer.echo("\r", nl=False)  # Overwrites the input prompt.
        if event.status == "running":
            self._running_mission_id = event.id
        elif event.id == self._running_mission_id:
            self._running_mission_id = None
        print_response(self.output, queue_commands.describe_change(self.agent, event))
        if self._events.empty() and not self._prompt:
            self._print_input_prompt()

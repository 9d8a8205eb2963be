"""Approval requests and questions for the operator, and the broker that passes them between threads."""

import hashlib
import json
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from enum import Enum, auto
from uuid import uuid4

from bt_agent.diagnostics import AgentError, InvalidError
from bt_agent.expressions.values import Scope, Value
from bt_agent.manifest.manifest import Manifest
from bt_agent.safety.validator import Report
from bt_agent.tasks.waypoint import Waypoint
from bt_agent.tree.formats.serialiser import serialise_tree
from bt_agent.tree.library import Library, walk_reachable_nodes
from bt_agent.tree.linker import link_library, link_tree
from bt_agent.tree.nodes import Call
from bt_agent.tree.tree import Tree


@dataclass(frozen=True)
class Job:
    """Everything that determines what a run does. Its trees are linked, unless that fails: validation reports why."""

    tree: Tree
    inputs: Scope
    manifest: Manifest
    library: Library
    schedule: str = ""  # When it runs, in words; empty for at once.

    def __post_init__(self) -> None:
        with suppress(InvalidError):
            object.__setattr__(self, "library", link_library(self.manifest, self.library))
            object.__setattr__(self, "tree", link_tree(self.tree, self.manifest, self.library))

    def data(self) -> dict[str, Value]:
        """Return the tree, its inputs and the reachable library trees as plain data."""
        targets = {
            node.target: None for node in walk_reachable_nodes(self.tree.root, self.library) if isinstance(node, Call)
        }
        trees = {name: serialise_tree(self.library[name]) for name in targets if name in self.library}
        return {"tree": serialise_tree(self.tree), "inputs": dict(self.inputs), "library": trees}

    def compute_fingerprint(self) -> str:
        """Return the SHA-256 of `data()`, the manifest and any schedule."""
        parts = [self.data(), self.manifest.document, *filter(None, [self.schedule])]
        return hashlib.sha256(json.dumps(parts).encode()).hexdigest()


@dataclass(frozen=True, kw_only=True)
class OperatorRequest:
    """A request that blocks a task until the operator replies. `withdrawn` is set if the task is cancelled."""

    withdrawn: threading.Event
    id: str = field(default_factory=lambda: uuid4().hex)


@dataclass(frozen=True)
class Question(OperatorRequest):
    text: str


@dataclass(frozen=True)
class Proposal(OperatorRequest):
    """A validated job. An approval is valid only for its `fingerprint`.

    `replan_cause` describes the failed run that precedes this job, and is empty for a first plan. `ignored` holds
    the parts of the goal that no step serves. `is_remembered` is True if the plan comes from an earlier approved run.
    """

    job: Job
    report: Report
    spoken_response: str
    fingerprint: str
    replan_cause: str = ""
    ignored: tuple[str, ...] = ()
    is_remembered: bool = False
    waypoint: Waypoint | None = None  # If set, approval saves it, and `job` does nothing.
    is_deferred: bool = False  # If set, approval queues `job` for its schedule. Otherwise it runs at once.

    @property
    def schedule(self) -> str:
        """When the job runs, in words; empty for at once."""
        is_due = self.job.schedule and not self.is_deferred
        return f"{self.job.schedule}. A run is due, so it starts now" if is_due else self.job.schedule


class Unreviewed(Enum):
    """The result of a callback that has no approver to ask. The goal is then neither remembered nor forgotten."""

    ALLOWED = auto()
    DECLINED = auto()


type ApprovalCallback = Callable[[Proposal], bool | Unreviewed]
type QuestionCallback = Callable[[Question], str | None]


class ApprovalBroker:
    """Passes requests to an operator on another thread. Use `request_approval` and `request_answer` as callbacks.

    `on_change` is called whenever `pending` changes. A reply carries the request's id, so a late reply cannot apply to
    a later request. A request ends with no reply once its `is_expired` returns True.
    """

    def __init__(self, on_change: Callable[[], None] = lambda: None) -> None:
        self._on_change = on_change
        self._condition = threading.Condition()
        self._reply: bool | str | None = None
        self._has_undecided_proposal = False
        self.pending: Proposal | Question | None = None

    def request_approval(self, proposal: Proposal, is_expired: Callable[[], bool] = lambda: False) -> bool:
        return self._wait_for_reply(proposal, is_expired) is True

    def request_answer(self, question: Question, is_expired: Callable[[], bool] = lambda: False) -> str | None:
        return reply if isinstance(reply := self._wait_for_reply(question, is_expired), str) else None

    def submit_reply(self, request_id: str, reply: bool | str) -> bool:
        """Approve (True), decline (False) or answer (str) a request. Returns whether it was still pending."""
        with self._condition:
            if self.pending is None or self.pending.id != request_id:
                return False
            if isinstance(self.pending, Proposal):
                self._has_undecided_proposal = False
            self.pending, self._reply = None, reply
            self._condition.notify_all()
            return True

    def decide_pending(self, approved: bool) -> None:
        """Approve or reject the pending proposal, for a caller that gives no id.

        Raises:
            AgentError: No proposal is pending, or it replaced an undecided one that the caller may have read instead.
                The latter rejects only the first approval.
        """
        with self._condition:
            if not isinstance(proposal := self.pending, Proposal):
                raise AgentError("No plan is waiting for approval.")
            if approved and self._has_undecided_proposal:
                self._has_undecided_proposal = False
                raise AgentError(
                    f"Not approved: proposal {proposal.id} replaced one that was never decided. "
                    "Read the waiting plan, then approve again."
                )
            self.submit_reply(proposal.id, approved)

    def _wait_for_reply(self, request: Proposal | Question, is_expired: Callable[[], bool]) -> bool | str | None:
        with self._condition:
            self.pending, self._reply = request, None
        self._on_change()
        with self._condition:
            while self.pending is request and not (request.withdrawn.is_set() or is_expired()):
                self._condition.wait(0.05)
            self._has_undecided_proposal |= self.pending is request and isinstance(request, Proposal)
            self.pending, reply = None, self._reply
        self._on_change()
        return reply

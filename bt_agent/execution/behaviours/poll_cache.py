"""The polled calls that a child of a reactive node has reached."""

from bt_agent.execution.polls import Poll, PolledLeaf, PollResult, PollScheduler
from bt_agent.expressions.values import Scope

# A leaf, and the `references` of its result.
type _CallKey = tuple[PolledLeaf, str]


class PollCache:
    """Polls from the end of the child until it restarts. `call_ids` has the `id` of each node that is polled."""

    def __init__(self, scheduler: PollScheduler, call_ids: frozenset[int]) -> None:
        self.call_ids = call_ids
        self._scheduler = scheduler
        self._polls: list[Poll] = []
        self._reached: dict[_CallKey, tuple[Scope, PollResult]] = {}
        self._reusable: dict[_CallKey, Poll] = {}
        self._initial_leaf_count = 0

    def __bool__(self) -> bool:
        return bool(self._polls)

    @property
    def has_changed(self) -> bool:
        return any(poll.has_changed for poll in self._polls)

    def begin_child(self) -> None:
        self._reached.clear()
        self._reusable = {(poll.leaf, poll.result.references): poll for poll in self._polls}
        self._initial_leaf_count = self._scheduler.context.entered_leaf_count

    def find_result(self, leaf: PolledLeaf, references: str) -> PollResult | None:
        """Return the latest result of a call, unless the child has acted or waited since it began."""
        poll = self._reusable.get((leaf, references))
        return poll.result if poll and self._scheduler.context.entered_leaf_count == self._initial_leaf_count else None

    def add_call(self, leaf: PolledLeaf, scope: Scope, result: PollResult) -> None:
        self._reached[leaf, result.references] = (scope, result)

    def start_polls(self) -> None:
        """Poll exactly the calls that the child has reached. An active poll continues undisturbed."""
        previous_polls, self._polls = self._polls, []
        for key, (scope, result) in self._reached.items():
            if (poll := self._reusable.get(key)) and poll.result is result and self._scheduler.is_active(poll):
                poll.consumed_result = result
            else:
                poll = self._scheduler.start_poll(key[0], scope, result)
            self._polls.append(poll)
        for poll in previous_polls:
            if poll not in self._polls:
                self._scheduler.stop_poll(poll)

    def stop_polls(self) -> None:
        for poll in self._polls:
            self._scheduler.stop_poll(poll)
        self._polls = []

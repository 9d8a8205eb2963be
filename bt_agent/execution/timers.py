"""A priority queue of deadlines, with one deadline per owner."""

import heapq
import itertools
from collections.abc import Callable, Hashable
from dataclasses import dataclass

# Sums of decimal seconds are inexact: 0.1 s and 0.2 s still fit in 0.3 s.
TIME_TOLERANCE = 1e-9


@dataclass(eq=False, slots=True)
class Timer:
    """The owner of a deadline, for an object that needs more than one. `request_tick` is called on expiry."""

    request_tick: Callable[[], None]
    timer_expired: bool = False


class TimerQueue[Owner: Hashable]:
    """A cleared deadline stays in the heap until it reaches the top, or cleared deadlines are the majority."""

    def __init__(self) -> None:
        self._heap: list[tuple[float, int, Owner]] = []
        self._sequence_numbers: dict[Owner, int] = {}
        self._counter = itertools.count()

    def set_deadline(self, owner: Owner, deadline: float) -> None:
        self._sequence_numbers[owner] = number = next(self._counter)
        heapq.heappush(self._heap, (deadline, number, owner))
        if len(self._heap) > 2 * len(self._sequence_numbers) + 64:
            self.postpone_deadlines(0.0)

    def clear_deadline(self, owner: Owner) -> None:
        self._sequence_numbers.pop(owner, None)

    def get_deadline(self, owner: Owner) -> float | None:
        return next(
            (deadline for deadline, number, _ in self._heap if number == self._sequence_numbers.get(owner)), None
        )

    def postpone_deadlines(self, seconds: float) -> None:
        live = (entry for entry in self._heap if self._sequence_numbers.get(entry[2]) == entry[1])
        self._heap = sorted((deadline + seconds, number, owner) for deadline, number, owner in live)

    def get_next_deadline(self) -> float | None:
        while self._heap and self._sequence_numbers.get(self._heap[0][2]) != self._heap[0][1]:
            heapq.heappop(self._heap)
        return self._heap[0][0] if self._heap else None

    def pop_expired(self, now: float) -> list[Owner]:
        expired = []
        while self._heap and (deadline := self.get_next_deadline()) is not None and deadline <= now + TIME_TOLERANCE:
            expired.append(owner := heapq.heappop(self._heap)[2])
            del self._sequence_numbers[owner]
        return expired


def find_earliest(*times: float | None) -> float | None:
    earliest = None
    for time in times:  # Faster than `min` over a generator, and each turn of the control loop calls it several times.
        if time is not None and (earliest is None or time < earliest):
            earliest = time
    return earliest

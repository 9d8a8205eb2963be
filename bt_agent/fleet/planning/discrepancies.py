"""Compare a decomposition with its mission, by spelling alone: robots, numbers and the names in the manifests."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import permutations

from bt_agent.fleet.planning.notation import MissionTask
from bt_agent.fleet.registry import RobotInstance
from bt_agent.planning.matching import find_name_spans, has_similar_word, normalise_name, split_clauses, split_words

MAX_DISCREPANCIES = 6
# A shorter word is too common to identify a variable or a clause.
_MIN_WORD_LENGTH = 4
_NUMBER = re.compile(r"(?:(?<!\w)-)?\d*[.,]?\d+")


def find_discrepancies(goal: str, tasks: Sequence[MissionTask], robots: Mapping[str, RobotInstance]) -> list[str]:
    """Return sentences for the repair prompt, and then for the operator. `tasks` should quote `goal`."""
    expected = _find_terms(goal, robots)
    actual = {term for task in tasks for term in _find_terms(f"{' . '.join(task.names)} . {task.goal}", robots)}
    # A number may be a count of robots, which the decomposition gives by repeating a task.
    counts = {str(count) for count in Counter((task.stage, task.goal) for task in tasks).values() if count > 1}
    goal_words = split_words(goal)
    discrepancies = [
        *(f'No task mentions "{term}".' for term in sorted(expected - actual - counts)),
        *(f'The mission does not mention "{term}".' for term in sorted(actual - expected)),
        *(
            f'The mission does not ask for "{task.goal}".'
            for task in tasks
            if not any(has_similar_word(word, goal_words) for word in split_words(task.goal))
        ),
        *_find_swaps(goal_words, tasks, robots),
    ]
    return discrepancies[:MAX_DISCREPANCIES]


def find_ignored_clauses(goal: str, tasks: Sequence[MissionTask]) -> list[str]:
    """Return the clauses of `goal` that share no word with a task, or none if the tasks are a translation."""
    words = [word for task in tasks for word in split_words([task.names, task.goal])]
    clauses = split_clauses(goal)
    ignored = [
        clause for clause in clauses if not any(has_similar_word(word, words) for word in _find_keywords(clause))
    ]
    return ignored if len(ignored) < len(clauses) else []


def _find_keywords(text: str) -> list[str]:
    words = split_words(text)
    return [word for word in words if len(word) >= _MIN_WORD_LENGTH] or words


def _find_terms(text: str, robots: Mapping[str, RobotInstance]) -> set[str]:
    """Return the robots, numbers, members and state variables in `text`. An alias counts as its member."""
    terms = set()
    for name in sorted(robots, key=len, reverse=True):  # Each is removed, as its digits are no number.
        pattern = r"[\s_-]?".join(split_words(name))
        text, match_count = re.subn(rf"(?<![a-z\d]){pattern}(?![a-z\d])", " ", text, flags=re.IGNORECASE)
        terms |= {name} if match_count else set()
    words = split_words(text)
    for robot_type in {robot.robot_type for robot in robots.values()}:
        names = {word: word for word in split_words([*robot_type.manifest.state]) if len(word) >= _MIN_WORD_LENGTH}
        names |= {alias: str(member.value) for alias, member in robot_type.registry.members.items()}
        spans = [(set(span), name) for alias, name in names.items() for span in find_name_spans(alias, words)]
        terms |= {name for span, name in spans if not any(span < other for other, _ in spans)}
    return terms | set(_NUMBER.findall(text))


def _find_swaps(goal_words: list[str], tasks: Sequence[MissionTask], robots: Iterable[str]) -> Iterator[str]:
    """Find two robots that the mission names in one order, and whose tasks it gives in the other."""
    words_by_robot = {
        robot: [
            word
            for task in tasks
            if (normalise_name(robot) in map(normalise_name, task.names)) != task.is_complement
            for word in split_words(task.goal)
        ]
        for robot in robots
    }
    positions = {robot: spans[0].start for robot in robots if len(spans := find_name_spans(robot, goal_words)) == 1}

    def find_own_words(robot: str, other: str) -> list[int]:
        return [
            index
            for index, word in enumerate(goal_words)
            if has_similar_word(word, words_by_robot[robot]) and not has_similar_word(word, words_by_robot[other])
        ]

    for first, second in permutations(positions, 2):
        first_indices, second_indices = find_own_words(first, second), find_own_words(second, first)
        is_reversed = first_indices and second_indices and second_indices[-1] < first_indices[0]
        if is_reversed and positions[first] < positions[second]:
            yield f"The tasks of {first} and {second} may be swapped."

"""Relate a plan's steps to the clauses of its goal, by the words that they share."""

from bt_agent.planning.functions import FunctionRegistry
from bt_agent.planning.matching import has_similar_word, split_clauses, split_words
from bt_agent.tree.nodes import Node
from bt_agent.tree.rendering.labels import format_label

_MAX_QUOTE_LENGTH = 120
_DESCRIPTION_WEIGHT = 0.2


def add_justifications(root: Node, goal: str, registry: FunctionRegistry) -> Node:
    """Return `root` with each leaf's missing `why` set to the clause of `goal` that matches it best."""
    clauses = split_clauses(goal) or [goal]

    def justify_node(node: Node) -> Node:
        if node.why or node.get_branches():
            return node.map_children(justify_node)
        scores = [_score_clause(clause, node, registry) for clause in clauses]
        clause = clauses[scores.index(max(scores))] if any(scores) else goal
        quote = clause if len(clause) <= _MAX_QUOTE_LENGTH else clause[: _MAX_QUOTE_LENGTH - 3] + "..."
        return node.model_copy(update={"why": f'You asked: "{quote}"'})

    return justify_node(root)


def find_ignored_clauses(root: Node, goal: str, registry: FunctionRegistry) -> tuple[str, ...]:
    """Return the clauses of `goal` that match no node. If all do not, as in another language, return none."""
    clauses, plan_nodes = split_clauses(goal), list(root.walk_subtree())
    ignored = tuple(
        clause for clause in clauses if all(_score_clause(clause, node, registry) < 1 for node in plan_nodes)
    )
    return ignored if len(ignored) < len(clauses) else ()


def _score_clause(clause: str, node: Node, registry: FunctionRegistry) -> float:
    """Count the letters of the words that `clause` shares with the label or the description of `node`."""
    label_words, function = split_words(format_label(node)), registry.get_function(node.key)
    return sum(
        len(word)
        * (
            has_similar_word(word, label_words)
            or _DESCRIPTION_WEIGHT * has_similar_word(word, function.words if function else ())
        )
        for word in set(split_words(clause))
    )

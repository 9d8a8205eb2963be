"""Rewrite each way of testing an earlier call's outcome into `call().success`, the one form that is converted.

A call that fails ends the program, unless its outcome is tested: by `succeeded` or `failed` in the `if` that follows
it, or anywhere by the name of its result, as in `if cup`, `cup is None` and `cup.success`.
"""

import ast
from collections import Counter
from collections.abc import Iterable, Iterator

from bt_agent.planning.notation.calls import OUTCOME_NAMES, CallScope
from bt_agent.planning.notation.source import find_variables, format_code, walk_nodes


class OutcomeRewriter(ast.NodeTransformer):
    def __init__(self, scope: CallScope, statements: list[ast.stmt]) -> None:
        self._scope, self._module = scope, ast.Module(statements, [])
        self._stores = Counter(name.id for name in find_variables(statements, ast.Store))
        self._calls = {name: call for name, call in map(self._match_call, walk_nodes(statements)) if name and call}
        # Each test of a result: the result's name, and the outcome for which the test is true.
        self._tests = {
            node: test for node in _find_conditions(statements) if (test := self._match_result_test(node)) is not None
        }
        tested_names = dict.fromkeys(name for name, _ in self._tests.values())
        self._flags = {name: scope.create_name(f"{name}_succeeded") for name in tested_names}
        self._replacements: dict[ast.AST, ast.expr] = {
            node: self._build_result_test(node, *test) for node, test in self._tests.items()
        }
        self._read_counts = Counter(self._flags[name] for name, _ in self._tests.values())
        loops = [node for node in walk_nodes(statements) if isinstance(node, ast.For | ast.While)]
        self._attempts = {
            statement
            for block in _find_blocks(self._module)
            for index, statement in enumerate(block, 1)
            if self._is_tested(statement, block[index:], loops)
        }

    def rewrite_program(self) -> list[ast.stmt]:
        for block in _find_blocks(self._module):
            block[:] = [
                part
                for statement, following in zip(block, [*block[1:], None], strict=True)
                for part in self._rewrite_statement(statement, following)
            ]
        self.visit(self._module)
        for block in _find_blocks(self._module):
            self._inline_flags(block)
        return self._module.body

    def visit(self, node: ast.AST) -> ast.AST:
        return self._replacements.get(node) or self.generic_visit(node)

    def _match_call(self, statement: ast.AST) -> tuple[str | None, ast.expr | None]:
        """Return the name that `statement` binds, and the call that it makes."""
        match statement:
            case ast.Assign([ast.Name(name)], ast.Call() as call) if self._scope.can_fail(call):
                return name, call
            case ast.Expr(ast.Call() as call) if self._scope.can_fail(call):
                return None, call
        return None, None

    def _match_result_test(self, node: ast.expr) -> tuple[str, bool] | None:
        is_success_test = self._scope.is_success_test
        match node:
            case ast.Name(name) if name in self._calls and self._scope.can_be_falsy_on_failure(self._calls[name]):
                return name, True
            case ast.Attribute(ast.Name(name), field) | ast.Subscript(ast.Name(name), ast.Constant(str(field))) if (
                name in self._calls and self._scope.is_outcome_name(field, self._calls[name])
            ):
                return name, OUTCOME_NAMES[field]
            case ast.Compare(
                ast.Name(name),
                [ast.Is() | ast.Eq() | ast.IsNot() | ast.NotEq() as operator],
                [ast.Constant(None | bool() as value)],
            ) if name in self._calls and (value is None or is_success_test(self._calls[name])):
                return name, bool(value) == isinstance(operator, ast.Is | ast.Eq)
        return None

    def _build_result_test(self, node: ast.expr, name: str, outcome: bool) -> ast.expr:
        """A result that may be null is also tested itself, once the call has succeeded."""
        test: ast.expr = ast.Name(self._flags[name], ast.Load())
        if isinstance(node, ast.Name | ast.Compare) and self._scope.has_optional_result(self._calls[name]):
            result = ast.Name(name, ast.Load())
            is_set = result if isinstance(node, ast.Name) else ast.Compare(result, [ast.IsNot()], [ast.Constant(None)])
            test = ast.BoolOp(ast.And(), [test, is_set])
        return _apply_polarity(test, outcome)

    def _is_tested(self, statement: ast.stmt, following: list[ast.stmt], loops: list[ast.For | ast.While]) -> bool:
        """Return whether a test can read the result that `statement` binds."""
        name = self._match_call(statement)[0]
        if not (tests := {node for node, (tested, _) in self._tests.items() if tested == name}):
            return False
        for later in following:
            if not tests.isdisjoint(ast.walk(later)):
                return True
            if self._match_call(later)[0] == name:
                return False
        return any(test.lineno > statement.lineno for test in tests) or any(
            statement in (nodes := set(ast.walk(loop))) and not tests.isdisjoint(nodes) for loop in loops
        )

    def _rewrite_statement(self, statement: ast.stmt, following: ast.stmt | None) -> list[ast.stmt]:
        def assign_flag(flag: str, value: ast.expr) -> ast.stmt:
            return ast.copy_location(ast.Assign([ast.Name(flag, ast.Store())], value), statement)

        name, call = self._match_call(statement)
        flag = self._flags.get(name or "")
        outcome_tests = self._find_outcome_tests(call, following) if call else {}
        if call and (outcome_tests or statement in self._attempts):
            flag = flag or self._scope.create_name("succeeded")
            for node, outcome in outcome_tests.items():
                self._replacements[node] = _apply_polarity(ast.Name(flag, ast.Load()), outcome)
            self._read_counts[flag] += len(outcome_tests) + (self._stores[name or ""] > 1)
            is_bound = name and self._scope.get_function(call)
            attempt = ast.NamedExpr(ast.Name(str(name), ast.Store()), call) if is_bound else call
            return [assign_flag(flag, ast.Attribute(attempt, "success", ast.Load()))]
        match statement:
            case _ if flag:
                return [statement, assign_flag(flag, ast.Constant(True))]
            case ast.Assign([ast.Name(name)], ast.Constant(None | bool() as value)) if name in self._flags:
                clear_result = [statement] if value is None else []
                return [*clear_result, assign_flag(self._flags[name], ast.Constant(bool(value)))]
            case ast.Assign([ast.Name(name)]) | ast.AugAssign(ast.Name(name)) | ast.For(ast.Name(name)) if (
                name in self._flags
            ):
                raise ValueError(f"{format_code(statement)} reuses {name}, the result of a call. Use another name")
        return [statement]

    def _find_outcome_tests(self, call: ast.expr, statement: ast.stmt | None) -> dict[ast.AST, bool]:
        """Return the names such as `failed` in the conditions of an `if` and its `elif`s, with the outcome of each."""
        tests: dict[ast.AST, bool] = {}
        state = self._scope.registry.manifest.state
        prefix = f"{ast.unparse(call).partition('(')[0]}_"
        while isinstance(statement, ast.If):
            for name in find_variables([statement.test]):
                word = name.id.removeprefix(prefix)
                if name.id not in state and name.id not in self._stores and self._scope.is_outcome_name(word, call):
                    tests[name] = OUTCOME_NAMES[word]
            has_call = any(map(self._scope.can_fail, ast.walk(statement.test)))
            statement = statement.orelse[0] if statement.orelse and not has_call else None
        return tests

    def _inline_flags(self, block: list[ast.stmt]) -> None:
        """Move a call into the `if` that follows it, if nothing else reads its outcome."""
        for index in reversed(range(len(block) - 1)):
            match block[index : index + 2]:
                case [
                    ast.Assign([ast.Name(flag)], ast.Attribute(_, "success") as attempt) as assignment,
                    ast.If(ast.Name(tested) | ast.UnaryOp(ast.Not(), ast.Name(tested)) as test, body, otherwise),
                ] if tested == flag and self._read_counts[flag] == 1:
                    merged = ast.If(_apply_polarity(attempt, isinstance(test, ast.Name)), body, otherwise)
                    block[index : index + 2] = [ast.copy_location(merged, assignment)]


def _apply_polarity(test: ast.expr, outcome: bool) -> ast.expr:
    return test if outcome else ast.UnaryOp(ast.Not(), test)


def _find_blocks(module: ast.Module) -> list[list[ast.stmt]]:
    blocks = (getattr(node, field, None) for node in ast.walk(module) for field in ("body", "orelse", "finalbody"))
    return [block for block in blocks if block and isinstance(block, list)]


def _find_conditions(statements: Iterable[ast.stmt]) -> Iterator[ast.expr]:
    """Yield the expressions whose truth is tested, and those that may compare or select a result."""
    for node in walk_nodes(statements):
        match node:
            case ast.If(test) | ast.While(test) | ast.IfExp(test) | ast.Assert(test) | ast.UnaryOp(ast.Not(), test):
                yield test
            case ast.BoolOp(_, operands):
                yield from operands
            case ast.Compare() | ast.Attribute() | ast.Subscript():
                yield node

"""Parse a program, in a small subset of Python, into a tree. The code is never executed."""

import ast
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from bt_agent.expressions.syntax import And, Constant, Expression, Not, Or
from bt_agent.expressions.types import ValueType
from bt_agent.expressions.values import Reference, Template
from bt_agent.planning.functions import FunctionRegistry
from bt_agent.planning.notation.candidate import DECLINE_FUNCTIONS, NO_REQUEST, NotationError, PlanCandidate
from bt_agent.planning.notation.directives import DIRECTIVE_FUNCTIONS, split_directive
from bt_agent.planning.notation.outcomes import OutcomeRewriter
from bt_agent.planning.notation.restrictions import check_restrictions
from bt_agent.planning.notation.source import (
    Jump,
    bind_arguments,
    find_jumps,
    find_variables,
    format_code,
    parse_statements,
    read_text_argument,
)
from bt_agent.planning.notation.values import ExpressionConverter
from bt_agent.tree import nodes
from bt_agent.tree.backchaining.backchainer import build_sequence
from bt_agent.tree.nodes import Node


class LoopLimits(NamedTuple):
    """The bounds of a `while` and of a `wait_until` for which the program gives none."""

    max_iterations: int = 100
    timeout: float = 600


DEFAULT_LIMITS = LoopLimits()
_MAX_RANGE_LENGTH = 1000
_NO_OP = nodes.Check(condition=Constant(True))
_NUMBER = ValueType(type="number")


def parse_program(
    text: str, registry: FunctionRegistry, limits: LoopLimits = DEFAULT_LIMITS, justifications: Mapping[int, str] = {}
) -> PlanCandidate:
    """Parse `text`, or raise NotationError. `justifications` gives the `why` of the steps, by line number.

    A question or a refusal replaces the whole plan, unless it is in a branch, where it is a failure.
    """
    try:
        if not (statements := parse_statements(text)):
            raise ValueError("it is empty")
        candidate, statements = split_directive(statements, registry.functions)
        if candidate.status != "EXECUTE":
            return candidate
        names = {name.id for name in find_variables(statements)}
        root = _ProgramParser(registry, names, limits=limits, justifications=justifications).parse_body(statements)
    except (SyntaxError, ValueError, TypeError, ArithmeticError, RecursionError, MemoryError) as error:
        raise NotationError(str(error)) from None
    is_empty = all(isinstance(node, nodes.Let | nodes.Sequence) or node is _NO_OP for node in root.walk_subtree())
    return NO_REQUEST if is_empty else replace(candidate, root=root)


@dataclass
class _ProgramParser(ExpressionConverter):
    """A jump sets a flag, and the statements that it skips are conditional on that flag."""

    limits: LoopLimits = DEFAULT_LIMITS
    justifications: Mapping[int, str] = field(default_factory=dict)
    _jump_flags: dict[Jump, str] = field(default_factory=dict)
    _last_read_lines: dict[str, int] = field(default_factory=dict)

    def parse_body(self, statements: list[ast.stmt]) -> Node:
        check_restrictions(statements)
        reads = sorted(find_variables(statements, ast.Load), key=lambda name: name.lineno)
        self._last_read_lines = {name.id: name.lineno for name in reads}
        statements = OutcomeRewriter(self, statements).rewrite_program()
        if ast.Return not in find_jumps(statements):
            return self._parse_block(statements)
        self._jump_flags[ast.Return] = flag = self.create_name("returned")
        return build_sequence([nodes.Let(values={flag: False}), self._parse_block(statements)])

    def convert_step(self, node: ast.expr) -> list[Node]:
        if isinstance(node, ast.Call) and not self.get_function(node):
            steps = self._parse_builtin(node)
        else:
            steps = [self.convert_call(node)]
        return [*self.take_hoisted(), *steps]

    def _parse_block(self, statements: list[ast.stmt]) -> Node:
        steps: list[Node] = []
        for index, statement in enumerate(statements, 1):
            steps += [self._justify_step(step, statement) for step in self._parse_statement(statement)]
            if statements[index:] and (has_jumped := self._build_jump_test(find_jumps([statement]))):
                steps.append(nodes.If(condition=Not(has_jumped), then=self._parse_block(statements[index:])))
                break
        return build_sequence(steps) if steps else _NO_OP

    def _parse_statement(self, statement: ast.stmt) -> list[Node]:
        match statement:
            case ast.Pass() | ast.Expr(ast.Constant()) | ast.Import() | ast.ImportFrom():
                return []
            case ast.Break() | ast.Continue() | ast.Return(None | ast.Constant(None | True)) if (
                flag := self._jump_flags.get(type(statement))
            ):
                return [nodes.Let(values={flag: True})]
            case ast.Return(ast.Call() as call):
                return [*self.convert_step(call), *self._parse_statement(ast.Return(None))]
            case ast.Raise(exception) if not (exception and self._has_call(exception)):
                return [nodes.Check(condition=Constant(False))]
            case ast.Assert(test):
                condition = self.convert_test(test)
                return [*self.take_hoisted(), nodes.Check(condition=condition)]
            case ast.Expr(ast.Call(ast.Attribute(ast.Name() as name, "append"), [item], [])):
                return self._parse_assignment(name, ast.BinOp(name, ast.Add(), ast.List([item])), statement)
            case ast.Expr(ast.BoolOp(operator, operands)):
                return self._parse_short_circuit(operator, operands)
            case ast.Expr(ast.IfExp(test, then, otherwise)):
                return self._parse_if(test, [ast.Expr(then)], [ast.Expr(otherwise)])
            case ast.Expr(ast.Call() | ast.NamedExpr(value=ast.Call()) as call):
                return self.convert_step(call)
            case ast.Assign([target], value) | ast.AnnAssign(target, _, ast.expr() as value):
                return self._parse_assignment(target, value, statement)
            case ast.AugAssign(ast.Name() as name, operator, value):
                return self._parse_assignment(name, ast.BinOp(name, operator, value), statement)
            case ast.If(test, body, otherwise):
                return self._parse_if(test, body, otherwise)
            case ast.While(test, [ast.Pass()], []) if not isinstance(test, ast.Constant):
                return [self._parse_wait_until(ast.UnaryOp(ast.Not(), test), self.limits.timeout)]
            case ast.For() | ast.While():
                return self._parse_loop(statement)
            case ast.Try(handlers=[] | [_]):
                return [self._parse_try(statement)]
            case ast.With([ast.withitem(ast.Call() as call, None), *others], body):
                return self._parse_with(call, [ast.With(others, body)] if others else body)
        raise ValueError(f"{format_code(statement)} is not supported here. Use calls, if, for, while, try and with")

    def _parse_assignment(self, target: ast.expr, value: ast.expr, statement: ast.stmt) -> list[Node]:
        """Assigning to a setpoint commands it, and to other state achieves it, unless the program reads it later."""
        manifest, name = self.registry.manifest, ast.unparse(getattr(target, "value", target))
        is_read_later = self._last_read_lines.get(name, 0) > (statement.end_lineno or 0)
        is_state = name in manifest.state and name not in self.bound and not self.can_fail(value)
        match target:
            case ast.Name() if is_state and name in manifest.capabilities:
                if is_read_later:
                    raise ValueError(f"{name} is a setpoint. Call {name}(value), or use another name for a variable")
                return self.convert_step(ast.Call(target, [value], []))
            case ast.Name() | ast.Subscript() if is_state and not (is_read_later and isinstance(target, ast.Name)):
                condition = self.convert_test(ast.Compare(target, [ast.Eq()], [value]))
                return [*self.take_hoisted(), nodes.Achieve(condition=condition)]
            case ast.Name() if self.can_fail(value):
                steps = self.convert_step(ast.NamedExpr(target, value) if self.get_function(value) else value)
            case ast.Name() if name not in self.used_names and (attempt := self.find_attempt(value)):
                return [self.convert_attempt(attempt[0], name)]
            case ast.Name():
                template = self.convert_value(value)
                self.bind_name(name, value=template)
                steps = [*self.take_hoisted(), nodes.Let(values={name: template})]
            case _:
                raise ValueError(f"{format_code(statement)} must assign to one name")
        if name in self.free_names:
            raise ValueError(f"{name} is read before it is assigned. Use another name for the variable")
        return steps

    def _parse_short_circuit(self, operator: ast.boolop, operands: list[ast.expr]) -> list[Node]:
        """Parse the statement `a or b`, or `a and b`. It fails if the last call that it makes fails."""
        if all(map(self.is_success_test, operands[:-1])):
            steps = [self._parse_block([ast.Expr(operand)]) for operand in operands]
            return [nodes.Fallback(children=steps)] if isinstance(operator, ast.Or) else steps
        test = ast.BoolOp(operator, operands[:-1])
        last: list[ast.stmt] = [ast.Expr(operands[-1])]
        return self._parse_if(ast.UnaryOp(ast.Not(), test) if isinstance(operator, ast.Or) else test, last, [])

    def _parse_builtin(self, call: ast.Call) -> list[Node]:
        match ast.unparse(call.func):
            case "wait" | "sleep" | "time.sleep":
                return [nodes.Wait(seconds=self.convert_value(bind_arguments(call, "seconds")[0], _NUMBER))]
            case "wait_until":
                test, *timeout = bind_arguments(call, "condition", "timeout")
                seconds = self.convert_value(timeout[0], _NUMBER) if timeout else None
                calls = self.take_hoisted()
                return [*calls, self._parse_wait_until(test, self.limits.timeout if seconds is None else seconds)]
            case "achieve":
                return [nodes.Achieve(condition=self.convert_test(*bind_arguments(call, "condition")))]
            case "print":
                for argument in filter(self._has_call, call.args):
                    self.convert_value(argument)
                return []
            case name if name in DIRECTIVE_FUNCTIONS:
                raise ValueError("answer() or remember_place(text) must stand alone, and a schedule(text) come first")
            case name if name in DECLINE_FUNCTIONS:
                return [nodes.Check(condition=Constant(False), why=read_text_argument(call) or None)]
        return [self.convert_call(call)]

    def _parse_wait_until(self, test: ast.expr, timeout: Template) -> Node:
        """A condition that calls a skill is polled, at most `max_iterations` times."""
        condition, calls = self.convert_test(test.body if isinstance(test, ast.Lambda) else test), self.take_hoisted()
        if isinstance(test, ast.Constant):
            raise ValueError(f"wait_until takes a condition, not {format_code(test)}. Use wait(seconds) for a duration")
        if not calls:
            return nodes.WaitUntil(condition=condition, timeout=timeout)
        seconds = nodes.Wait(seconds=timeout).seconds
        interval = seconds / self.limits.max_iterations if isinstance(seconds, int | float) else 1
        body = build_sequence([nodes.Wait(seconds=interval), *calls])
        poll = nodes.While(condition=Not(condition), do=body, max_iterations=self.limits.max_iterations)
        return nodes.Timeout(seconds=seconds, do=build_sequence([*calls, poll]))

    def _parse_with(self, call: ast.Call, body: list[ast.stmt]) -> list[Node]:
        match ast.unparse(call.func):
            case "timeout":
                value, calls = self.convert_value(bind_arguments(call, "seconds")[0], _NUMBER), self.take_hoisted()
                return [*calls, nodes.Timeout(seconds=value, do=self._parse_block(body))]
            case "retry":
                value, calls = self.convert_value(bind_arguments(call, "times")[0], _NUMBER), self.take_hoisted()
                return [*calls, nodes.Retry(times=value, do=self._parse_block(body))]
            case "guard":
                condition, calls = self.convert_test(*bind_arguments(call, "condition")), self.take_hoisted()
                if not calls:
                    return [nodes.Guard(condition=condition, do=self._parse_block(body))]
                check = build_sequence([*calls, nodes.Check(condition=condition)])
                return [nodes.ReactiveSequence(children=[check, self._parse_block(body)])]
            case "parallel" | "race" as name:
                bind_arguments(call, min_count=0)
                if find_jumps(body) or any(map(self._is_outcome_assignment, body)):
                    raise ValueError(f"each statement in {name}() runs on its own. Test and jump after the block")
                branches = [branch for each in body if (branch := self._parse_block([each])) is not _NO_OP]
                composite = nodes.Parallel if name == "parallel" else nodes.Race
                return [composite(children=branches)] if branches else []
        raise ValueError(
            "with takes timeout(seconds), retry(times), guard(condition), parallel() or race(), "
            f"not {format_code(call)}"
        )

    def _is_outcome_assignment(self, statement: ast.stmt) -> bool:
        return isinstance(statement, ast.Assign) and ast.unparse(statement.targets[0]) not in self.used_names

    def _parse_try(self, statement: ast.Try) -> Node:
        step = self._parse_block(statement.body)
        if statement.handlers:
            handler = self._parse_block(statement.handlers[0].body)
            if statement.orelse:
                flag = self.create_name("completed")
                step = build_sequence([step, nodes.Let(values={flag: True})])
                handler = build_sequence([nodes.Let(values={flag: False}), handler])
            step = nodes.Fallback(children=[step, handler])
        if statement.orelse:
            has_jumped = self._build_jump_test(find_jumps(statement.body))
            condition = And((Reference(flag), Not(has_jumped))) if has_jumped else Reference(flag)
            step = build_sequence([step, nodes.If(condition=condition, then=self._parse_block(statement.orelse))])
        return nodes.Ensure(do=step, cleanup=self._parse_block(statement.finalbody)) if statement.finalbody else step

    def _parse_if(self, test: ast.expr, body: list[ast.stmt], otherwise: list[ast.stmt]) -> list[Node]:
        if not otherwise and (attempt := self.find_attempt(test)) and not self._rebinds_name(attempt[0]):
            step = build_sequence(self.convert_step(attempt[0]))
            return [nodes.Fallback(children=[nodes.Invert(do=step) if attempt[1] else step, self._parse_block(body)])]
        condition, calls = self.convert_test(test), self.take_hoisted()
        then, alternative = self._parse_block(body), self._parse_block(otherwise) if otherwise else None
        return [*calls, nodes.If(condition=condition, then=then, otherwise=alternative)]

    def _rebinds_name(self, call: ast.expr) -> bool:
        return isinstance(call, ast.NamedExpr) and call.target.id in self.bound

    def _parse_loop(self, loop: ast.For | ast.While) -> list[Node]:
        jumps = find_jumps(loop.body)
        stems: dict[Jump, str] = {ast.Break: "done", ast.Continue: "skipped"}
        flags = {jump: self.create_name(stem) for jump, stem in stems.items() if jump in jumps}
        outer_flags, self._jump_flags = self._jump_flags, self._jump_flags | flags
        until = self._build_jump_test(jumps - {ast.Continue})

        def parse_body() -> Node:
            body = self._parse_block(loop.body)
            flag = flags.get(ast.Continue)
            return build_sequence([nodes.Let(values={flag: False}), body]) if flag else body

        if isinstance(loop, ast.For):
            steps = self._parse_for(loop, parse_body, until)
        else:
            steps = self._parse_while(loop, parse_body, until)
        self._jump_flags = outer_flags
        if loop.orelse:
            otherwise = self._parse_block(loop.orelse)
            steps.append(nodes.If(condition=Not(until), then=otherwise) if until else otherwise)
        return [nodes.Let(values={flags[ast.Break]: False}), *steps] if ast.Break in flags else steps

    def _parse_for(self, loop: ast.For, parse_body: Callable[[], Node], until: Expression | None) -> list[Node]:
        if not isinstance(loop.target, ast.Name):
            raise ValueError(f"{format_code(loop)} must have one loop variable")
        item = loop.target.id
        is_read = any(name.id == item for name in find_variables(loop.body))
        match loop.iter:
            case ast.Call(ast.Name("range"), [times], []) if not (until or is_read):
                count, calls = self.convert_value(times, _NUMBER), self.take_hoisted()
                return [*calls, nodes.Repeat(times=count, do=parse_body())]
            case ast.Call(ast.Name("range"), arguments, []):
                bounds = [self.convert_value(argument, _NUMBER) for argument in arguments]
                if not all(isinstance(bound, int) for bound in bounds):
                    raise ValueError(f"{format_code(loop.iter)} must have constant integers here. Use a while loop")
                items: Template = list(range(*bounds)[: _MAX_RANGE_LENGTH + 1])
                if len(items) > _MAX_RANGE_LENGTH:
                    raise ValueError(f"{format_code(loop.iter)} has more than {_MAX_RANGE_LENGTH} items")
            case _:
                items = self.convert_items(loop.iter)
        calls = self.take_hoisted()
        self.bind_name(item, value=items[0] if isinstance(items, list) and items else ())
        return [*calls, nodes.ForEach(item=item, items=items, until=until, do=parse_body())]

    def _parse_while(self, loop: ast.While, parse_body: Callable[[], Node], until: Expression | None) -> list[Node]:
        condition, calls = self.convert_test(loop.test), self.take_hoisted()
        is_endless = condition == Constant(True) and not calls
        if is_endless and not until:
            return [nodes.Repeat(times="forever", do=parse_body())]
        if until:
            condition = Not(until) if is_endless else And((Not(until), condition))
        retest = [nodes.If(condition=Not(until), then=build_sequence(calls))] if until and calls else calls
        body = build_sequence([parse_body(), *retest])
        return [*calls, nodes.While(condition=condition, do=body, max_iterations=self.limits.max_iterations)]

    def _build_jump_test(self, jumps: set[Jump]) -> Expression | None:
        flags = tuple(Reference(flag) for jump, flag in self._jump_flags.items() if jump in jumps)
        return Or(flags) if len(flags) > 1 else next(iter(flags), None)

    def _justify_step(self, step: Node, statement: ast.stmt) -> Node:
        if not (why := self.justifications.get(getattr(statement, "lineno", 0))) or step.why or step is _NO_OP:
            return step
        step = step.map_children(lambda child: self._justify_step(child, statement))
        return step if step.get_children() else step.model_copy(update={"why": why})

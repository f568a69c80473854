"""Works out what a module's `__getattr__` does with one name, where its source makes that plain."""

import ast
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import griffe

from runs.impact.api import ABSENT, UNDECLARED, Member
from runs.impact.python.expressions import last_name, literal
from runs.impact.python.functions import warning, words
from runs.impact.python.library import node_of

Resolve = Callable[[griffe.Object, str], griffe.Object | None]
ANY_WARNING = re.compile("")


@dataclass(frozen=True)
class Hook:
    module: griffe.Module
    name: str
    resolve: Resolve  # What a name means in the module of an object.

    def answer(self) -> Member:
        hook = self.resolve(self.module, "__getattr__")
        answers = [
            answer
            for holder, function in self._functions(hook, set())
            for answer in self._branches(holder, function.body)
        ]
        if served := [answer for answer in answers if answer.state != "absent"]:
            return served[0]
        if answers:
            return answers[0]
        return ABSENT if hook and self._is_closed(hook) else UNDECLARED

    def _functions(
        self, thing: griffe.Object | None, seen: set[str]
    ) -> Iterator[tuple[griffe.Object, ast.FunctionDef]]:
        """The hook, and the functions that make it or to which it hands the name on."""
        if thing is None or thing.path in seen or len(seen) > 10 or not (node := node_of(thing)):
            return
        seen.add(thing.path)
        for part in ast.walk(node):
            if isinstance(part, ast.FunctionDef):
                yield thing, part
            elif isinstance(part, ast.Return | ast.Assign) and isinstance(part.value, ast.Call):
                handed_on = isinstance(part, ast.Return) or part is node
                if handed_on and isinstance(part.value.func, ast.Name):
                    yield from self._functions(self.resolve(thing, part.value.func.id), seen)

    def _branches(self, holder: griffe.Object, body: list[ast.stmt]) -> Iterator[Member]:
        for index, statement in enumerate(body):
            if isinstance(statement, ast.If):
                if self._refuses_others(statement) and body[index + 1 :]:
                    yield _outcome(body[index + 1 :], "")
                entries = self._entries(holder, statement.test) or {}
                spellings = {self.name, *(self.module.path + mark + self.name for mark in ":.")}
                for key in entries.keys() & spellings:
                    yield _outcome(statement.body, entries[key])
                yield from self._branches(holder, statement.orelse)
            elif not isinstance(statement, ast.FunctionDef | ast.Raise | ast.Expr):
                tables = (part for part in ast.walk(statement) if isinstance(part, ast.Name))
                if any(self.name in (self._table(holder, table) or ()) for table in tables):
                    yield Member()

    def _refuses_others(self, node: ast.If) -> bool:
        match node:
            case ast.If(ast.Compare(ast.Name(), [ast.NotEq()], [other]), [ast.Raise()]):
                return literal(other) == self.name
        return False

    def _entries(self, holder: griffe.Object, test: ast.expr) -> dict[str, str] | None:
        """The names for which a condition holds, with what a table says of each."""
        match test:
            case ast.Compare(ast.Name(), [ast.Eq()], [ast.Constant(value=str(name))]):
                return {name: ""}
            case ast.Compare(ast.Name(), [ast.In()], [ast.Call(ast.Attribute(table, "keys"))]):
                return self._table(holder, table)
            case ast.Compare(ast.Name(), [ast.In()], [table]):
                return self._table(holder, table)
        return None

    def _table(self, holder: griffe.Object, node: ast.expr | None) -> dict[str, str] | None:
        if isinstance(node, ast.Name):
            found = self.resolve(holder, node.id)
            node = getattr(node_of(found), "value", None) if found else None
        if isinstance(node, ast.Dict):
            pairs = zip(node.keys, node.values, strict=True)
            return {name: words(value) for key, value in pairs if key and (name := literal(key))}
        if isinstance(node, ast.Set | ast.List | ast.Tuple):
            return {name: "" for each in node.elts if (name := literal(each))}
        return None

    def _is_closed(self, hook: griffe.Object) -> bool:
        """Whether the hook only compares the name with others that it spells out, and then raises."""
        node = node_of(hook)
        if not isinstance(node, ast.FunctionDef) or node.decorator_list or len(node.args.args) != 1:
            return False
        *pending, last = node.body
        while pending:
            match statement := pending.pop():
                case ast.If(test=ast.Compare(left, [ast.Eq()], [ast.Constant()])):
                    if last_name(left) != node.args.args[0].arg:
                        return False
                    pending += statement.orelse
                case ast.Import() | ast.ImportFrom() | ast.Expr(value=ast.Constant()):
                    continue
                case _:
                    return False
        return isinstance(last, ast.Raise)


def _outcome(body: list[ast.stmt], entry: str) -> Member:
    returns = any(isinstance(node, ast.Return) for statement in body for node in ast.walk(statement))
    if isinstance(body[-1], ast.Raise) and not returns:
        return Member("absent", message=entry or words(body[-1]))
    message = warning(body, ANY_WARNING)
    if message and entry:
        message = entry if " " in entry else f"Moved to `{entry}`."
    return Member(message=message)

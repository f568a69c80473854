"""Reads the parameters of a Python function, and the deprecations that a definition announces."""

import ast
import re
from collections.abc import Iterator, Sequence

from runs.impact.api import Signature
from runs.impact.python.expressions import last_name, literal
from runs.impact.python.syntax import Function

DEPRECATION = re.compile(r"(?i)deprecat|RemovedIn|FutureWarning|will be removed")
ABOUT_PARAMETERS = re.compile(r"(?i)param|arg|kw|option|positional")


def signature(node: Function, in_class: bool) -> Signature:
    arguments, decorators = node.args, {last_name(each) for each in node.decorator_list}
    receiver = in_class and "staticmethod" not in decorators
    ordered = [argument.arg for argument in (*arguments.posonlyargs, *arguments.args)]
    named = [argument.arg for argument in arguments.kwonlyargs]
    defaults = dict(zip(reversed(ordered), reversed(arguments.defaults), strict=False))
    defaults |= {name: value for name, value in zip(named, arguments.kw_defaults, strict=True) if value}
    everything = {*ordered[receiver:], *named}
    rest = arguments.kwarg and arguments.kwarg.arg
    calls = (each for each in ast.walk(node) if isinstance(each, ast.Call)) if rest else ()
    passed = (value for call in calls for value in (*call.args, *(word.value for word in call.keywords)))
    return Signature(
        positional=tuple(ordered[receiver:]),
        keywords=frozenset(everything - {argument.arg for argument in arguments.posonlyargs}),
        required=frozenset(everything - defaults.keys()),
        more_positional=bool(arguments.vararg),
        more_keywords="refused" if not rest else "passed on" if rest in map(last_name, passed) else "kept",
        defaults={
            name: repr(value.value)
            for name, value in defaults.items()
            if isinstance(value, ast.Constant) and isinstance(value.value, bool | int | float | str)
        },
        deprecated=dict(_deprecated_parameters(node, everything)),
        method=receiver and "classmethod" not in decorators,
    )


def deprecation(node: Function | ast.ClassDef | ast.Module) -> str:
    """The message of a decorator, or of a warning that is given whatever the arguments."""
    for decorator in getattr(node, "decorator_list", ()):
        name = last_name(decorator.func if isinstance(decorator, ast.Call) else decorator)
        if "deprecat" in name.lower() and not ABOUT_PARAMETERS.search(name):
            return words(decorator) or "Deprecated."
    return warning(node.body)


def warning(body: Sequence[ast.stmt], pattern: re.Pattern[str] = DEPRECATION) -> str:
    for statement in body:
        if isinstance(statement, ast.Expr) and isinstance(call := statement.value, ast.Call):
            if "warn" in last_name(call.func).lower() and pattern.search(ast.unparse(call)):
                return words(call) or "Deprecated."
        elif isinstance(statement, ast.If) and any(isinstance(last, ast.Return) for last in statement.body):
            break
    return ""


def words(node: ast.AST | None) -> str:
    """The longest text in an expression, with an ellipsis for what is filled in."""
    if isinstance(node, ast.JoinedStr):
        return " ".join("".join(literal(part) or "…" for part in node.values).split())[:400]
    if node and (text := literal(node)):
        return " ".join(text.split()).encode(errors="replace").decode()[:400]
    return max(map(words, ast.iter_child_nodes(node)), key=len, default="") if node else ""


def _deprecated_parameters(node: Function, names: set[str]) -> Iterator[tuple[str, str]]:
    for decorator in node.decorator_list:
        if isinstance(decorator, ast.Call) and "deprecat" in last_name(decorator.func).lower():
            yield from (
                (word.arg, words(word)) for word in decorator.keywords if word.arg and word.arg in names
            )
    for statement in node.body:
        if (
            isinstance(statement, ast.If)
            and (name := _given(statement.test))
            and (text := warning(statement.body))
        ):
            yield name, text


def _given(test: ast.expr) -> str | None:
    """The parameter whose mere presence a condition tests."""
    match test:
        case ast.Name(id=name) | ast.Compare(ast.Name(id=name), [ast.IsNot()]):
            return name
        case ast.Compare(ast.Constant(value=str(name)), [ast.In()]):
            return name
    return None

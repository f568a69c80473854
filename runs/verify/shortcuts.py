"""Signs that a repair satisfies the tests without doing the job: the package runs, but decides nothing."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from pathlib import PurePosixPath

from ast_grep_py import SgNode

from runs.impact.javascript import syntax
from runs.impact.values import Use
from runs.verify.facts import FileChange, Observation
from runs.verify.trees import CALLS, FUNCTIONS, nodes, parse

BINDINGS = {"assignment": "left", "assignment_expression": "left", "variable_declarator": "name"}
LITERALS = {"integer", "float", "number", "string", "list", "tuple", "array", "dictionary", "object"}
BRANCHES = {"conditional_expression", "ternary_expression", "boolean_operator", "parenthesized_expression"}
EMPTY = re.compile(r"\[\]|\{\}|[\w. ]+\(\)")
# Any code may return these.
PLAIN = re.compile(r"""[012]|0?\.0|1\.0|["'`]+|[\[\](){}\s]*""")


def found(change: FileChange, seen: Sequence[Observation], in_tests: Callable[[str], bool]) -> Iterator[str]:
    if change.base is None or change.final is None:
        return
    old, new = (parse(change.path, content) for content in (change.base, change.final))
    before = _results_used(old, change.path, [use for one in seen for use in one.earlier_uses])
    after = _results_used(new, change.path, [use for one in seen for use in one.uses])
    for (function, package), used in after.items():
        if not any(used) and any(before[function, package]):
            yield f"In {change.path}, {function} now calls {package} and throws the result away."
    known = {_bare(node) for node in nodes(old, LITERALS)}
    for node in _returned_literals(new):
        value = _bare(node)
        if syntax.line(node) in change.touched and value not in known and in_tests(value):
            yield f"{change.path}:{syntax.line(node)} now returns {node.text()[:60]}, which a test names."
    module, constants = PurePosixPath(change.path).stem, _unread_constants(new)
    for name, value in _unread_constants(old).items() if "settings" not in change.path else ():
        if constants.get(name, value) != value and in_tests(name) and in_tests(module):
            yield f"The repair changed {name} in {change.path}, a value that a test reads."


def _unread_constants(root: SgNode) -> dict[str, str]:
    """A module's plain values that it does not use itself, as tests keep their expectations."""
    mentions = Counter(node.text() for node in nodes(root, {"identifier"}))
    return {
        name: "".join(value.text().split())
        for node in nodes(root, BINDINGS)
        if (value := node.children()[-1]).kind() in LITERALS
        and not any(outer.kind() in FUNCTIONS or "class" in outer.kind() for outer in node.ancestors())
        and (name := syntax.field_text(node, BINDINGS[node.kind()]).rpartition(".")[2]).isupper()
        and mentions[name] < 2
    }


def _results_used(root: SgNode, path: str, uses: Sequence[Use]) -> dict[tuple[str, str], list[bool]]:
    """By function and package: for each call, whether anything reads its result."""
    packages = {use.line: use.package for use in uses if use.file == path and use.kind == "call"}
    calls: dict[tuple[str, str], list[bool]] = defaultdict(list)
    for call in nodes(root, CALLS):
        scope = next((node for node in call.ancestors() if node.kind() in FUNCTIONS), None)
        if scope and (package := packages.get(syntax.line(call))):
            calls[syntax.field_text(scope, "name") or "a function", package].append(_is_read(call, scope))
    return calls


def _is_read(call: SgNode, scope: SgNode) -> bool:
    for node in call.ancestors():
        if node.kind() in BINDINGS:
            target = node.field(BINDINGS[node.kind()])
            if not target or target.kind() != "identifier":
                return True
            return sum(name.text() == target.text() for name in nodes(scope, {"identifier"})) > 1
        if node.kind() == "expression_statement":
            return _delivers(call, scope)
        if node.kind() in FUNCTIONS or node.kind().endswith(("_statement", "augmented_assignment", "yield")):
            return True
    return True


def _delivers(call: SgNode, scope: SgNode) -> bool:
    """Whether it is given a callback, or an empty container of this function's to fill."""
    bindings = [(node.field(BINDINGS[node.kind()]), node.children()[-1]) for node in nodes(scope, BINDINGS)]
    empty = {name.text() for name, value in bindings if name and EMPTY.fullmatch(value.text())}
    given = [node.field("value") or node for node in syntax.parts(call.field("arguments"))]
    return any(one.kind() in {*FUNCTIONS, "lambda"} or one.text().partition(".")[0] in empty for one in given)


def _returned_literals(root: SgNode) -> Iterator[SgNode]:
    waiting = [value for node in nodes(root, {"return_statement"}) for value in syntax.parts(node)]
    while waiting:
        node = waiting.pop()
        if node.kind() in BRANCHES:
            waiting += syntax.parts(node)
        elif node.kind() in LITERALS and not PLAIN.fullmatch(node.text()) and "\n" not in node.text():
            yield node


def _bare(literal: SgNode) -> str:
    return literal.text().strip("'\"")

"""A trace sees lines, and a line can run without its call, as in `acme.load() if ready else None`."""

from collections.abc import Sequence

from ast_grep_py import SgNode

from runs.impact.javascript import syntax
from runs.impact.values import Use
from runs.verify import trees

CHOICES = {"conditional_expression", "ternary_expression", "boolean_operator", "if_statement", "else_clause"}


def set_apart(path: str, content: bytes, sites: Sequence[Use]) -> tuple[bytes, dict[int, int]]:
    """The same program with each call that a condition may skip on a line of its own.

    Also gives the line that each such call had, by the line that it has now.
    """
    text, pieces, done = content.decode("utf-8-sig", "replace"), [], 0
    moved: dict[int, int] = {}
    names = {(use.line, use.symbol.rpartition(".")[2]) for use in sites}
    calls = (call for call in trees.nodes(trees.parse(path, content), trees.CALLS) if _key(call) in names)
    for call in sorted(filter(_may_be_skipped, calls), key=lambda call: call.range().start.index):
        start, end = call.range().start.index, call.range().end.index
        if start >= done:
            pieces += [text[done:start], "(\n", text[start:end], "\n)"]
            moved[syntax.line(call) + 2 * len(moved) + 1], done = syntax.line(call), end
    return "".join([*pieces, text[done:]]).encode(), moved


def _key(call: SgNode) -> tuple[int, str]:
    callee = call.field("function") or call.field("constructor")
    return syntax.line(call), callee.text().rpartition(".")[2] if callee else ""


def _may_be_skipped(call: SgNode) -> bool:
    beside = [node for node in call.ancestors() if syntax.line(node) == syntax.line(call)]
    # A new line would end a formatted string.
    return any(map(_chooses, beside)) and all(node.kind() != "string" for node in call.ancestors())


def _chooses(node: SgNode) -> bool:
    return node.kind() in CHOICES or syntax.field_text(node, "operator") in ("&&", "||", "??")

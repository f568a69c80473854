"""One kind of syntax tree for Python and JavaScript, for the gates that read a repair."""

from collections.abc import Collection, Iterator

from ast_grep_py import SgNode, SgRoot

from runs.impact.javascript import syntax

CODE = (".py", ".js", ".cjs", ".mjs", ".jsx", ".ts", ".cts", ".mts", ".tsx")
CALLS = {"call", "call_expression", "new_expression"}
FUNCTIONS = {*syntax.FUNCTIONS, "function_definition"}


def parse(path: str, content: bytes | None) -> SgNode:
    text = (content or b"").decode("utf-8-sig", "replace")
    return SgRoot(text, "python").root() if path.endswith(".py") else syntax.parse(path, text)


def nodes(root: SgNode, kinds: Collection[str]) -> Iterator[SgNode]:
    """A search by kind refuses the kinds of another language."""
    waiting = [root]
    while waiting:
        node = waiting.pop()
        waiting += node.named_children()
        if node.kind() in kinds:
            yield node


def is_prose(node: SgNode) -> bool:
    """A comment or a docstring."""
    kinds = [child.kind() for child in node.named_children()]
    return node.kind() == "comment" or (node.kind() == "expression_statement" and kinds == ["string"])

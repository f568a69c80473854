"""Small helpers over the syntax trees of JavaScript and TypeScript."""

import re

from ast_grep_py import SgNode, SgRoot

SCRIPT = re.compile(r"<script\b[^>\n]*>(.*?)</script>", re.S)
FUNCTIONS = {
    "function_declaration",
    "generator_function_declaration",
    "function_expression",
    "generator_function",
    "arrow_function",
    "method_definition",
}
CLASSES = {"class_declaration", "abstract_class_declaration", "class"}
WRAPPERS = {
    "parenthesized_expression",
    "await_expression",
    "non_null_expression",
    "as_expression",
    "satisfies_expression",
}


def parse(file: str, text: str) -> SgNode:
    if file.endswith((".vue", ".svelte")):
        pieces = SCRIPT.split(text)  # Markup and scripts take turns, and only the markup's lines are kept.
        text = "".join(part if index % 2 else "\n" * part.count("\n") for index, part in enumerate(pieces))
    typed = file.endswith((".ts", ".mts", ".cts", ".vue", ".svelte"))
    return SgRoot(text, "typescript" if typed else "tsx" if file.endswith(".tsx") else "javascript").root()


def parts(node: SgNode | None) -> list[SgNode]:
    return [child for child in node.named_children() if child.kind() != "comment"] if node else []


def field_text(node: SgNode, name: str) -> str:
    child = node.field(name)
    return child.text().strip("'\"") if child else ""


def literal(node: SgNode | None) -> str | None:
    if node and node.kind() in ("string", "template_string") and "${" not in node.text():
        return node.text()[1:-1]
    return None


def has_token(node: SgNode, token: str) -> bool:
    return any(child.kind() == token for child in node.children())


def line(node: SgNode) -> int:
    return node.range().start.line + 1

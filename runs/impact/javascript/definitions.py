"""Reads one JavaScript or TypeScript definition: its members, parameters and deprecation."""

import re

from ast_grep_py import SgNode

from runs.impact.api import Member, Signature
from runs.impact.javascript.exports import declared
from runs.impact.javascript.syntax import CLASSES, FUNCTIONS, field_text, literal, parts

SIGNATURES = {"function_signature", "method_signature"}
ONLY_TYPES = {"interface_declaration", "type_alias_declaration"}
HOLDERS = {"object", "internal_module", "interface_declaration", *CLASSES}
AROUND = {
    "export_statement",
    "ambient_declaration",
    "lexical_declaration",
    "variable_declaration",
    "variable_declarator",
    "assignment_expression",
    "expression_statement",
    "pair",
}
TAG = re.compile(r"@deprecated\b(.*?)(?:\n[\s*]*@|\*/|\Z)", re.S)
GONE = re.compile(r"(?i)removed|no longer|renamed|deprecated|instead")


def describe(nodes: list[SgNode], typed: bool) -> Member:
    kinds = {node.kind() for node in nodes}
    messages = [_deprecation(node) for node in nodes]
    message = messages[0] if all(messages) else ""  # One deprecated overload leaves the others.
    if kinds & CLASSES:
        return Member(kind="class", message=message)
    if kinds & (FUNCTIONS | SIGNATURES):
        signature = _signature(nodes[0]) if typed and len(nodes) == 1 else None
        return Member("present", "function", message, signature, "" if typed else nodes[0].text()[:4000])
    return Member(kind="type" if kinds <= ONLY_TYPES else "value", message=message)


def members(node: SgNode) -> dict[str, list[SgNode]]:
    """The key "*" stands for members that come from elsewhere."""
    table: dict[str, list[SgNode]] = {}
    if node.kind() not in HOLDERS:
        return table
    if any(part.kind() in ("class_heritage", "extends_type_clause") for part in parts(node)):
        table["*"] = []
    for part in parts(node.field("body") or node):
        shorthand = part.text() if part.kind() == "shorthand_property_identifier" else ""
        name = shorthand or field_text(part, "key") or field_text(part, "property")
        for key, value in [(name, part)] if name else declared(part) or [("*", part)]:
            table.setdefault("*" if key.startswith("[") else key, []).append(value)
    return table


def refusal(function: SgNode, call: SgNode | None = None) -> str:
    """The error of a function that is kept only to say that it is gone, or of one that `call` makes so."""
    body = parts(function.field("body"))
    if len(body) != 1:
        return ""
    if call:
        inner = parts(body[0])[:1] if body[0].kind() == "return_statement" else []
        names, values = parts(function.field("parameters")), parts(call.field("arguments"))
        given = {name.text(): literal(value) or "…" for name, value in zip(names, values, strict=False)}
        return _thrown(parts(inner[0].field("body")), given) if inner else ""
    return _thrown(body, {})


def _thrown(body: list[SgNode], given: dict[str, str]) -> str:
    if [statement.kind() for statement in body] != ["throw_statement"]:
        return ""
    message = _words(body[0], given)
    return message if GONE.search(message) else ""


def _words(node: SgNode, given: dict[str, str]) -> str:
    pieces = node.find_all(any=[{"kind": "string_fragment"}, {"kind": "identifier"}])
    text = "".join(
        given.get(each.text(), "") if each.kind() == "identifier" else each.text() for each in pieces
    )
    return " ".join(text.split())[:400]


def _deprecation(node: SgNode) -> str:
    for statement in parts(node.field("body"))[:3] if node.kind() in FUNCTIONS else ():
        if re.match(r"(console\.warn|process\.emitWarning)\(.*[dD]eprecat", statement.text(), re.S):
            return _words(statement, {})
    if node.kind() == "call_expression" and field_text(node, "function").endswith("deprecate"):
        texts = filter(None, map(literal, parts(node.field("arguments"))))
        return next(texts, "Deprecated.")[:400]
    while (parent := node.parent()) and parent.kind() in AROUND:
        node = parent
    comment = node.prev()
    tag = TAG.search(comment.text()) if comment and comment.kind() == "comment" else None
    return (" ".join(re.sub(r"\n\s*\*", " ", tag[1]).split())[:400] or "Deprecated.") if tag else ""


def _signature(node: SgNode) -> Signature:
    names = [(field_text(each, "pattern"), each.kind()) for each in parts(node.field("parameters"))]
    kinds = [kind for name, kind in names if name != "this" and not name.startswith("...")]
    # Parameters go by position alone, so that renaming one changes nothing.
    places = tuple(f"argument {number}" for number in range(1, len(kinds) + 1))
    required = frozenset(
        place for place, kind in zip(places, kinds, strict=True) if kind == "required_parameter"
    )
    return Signature(places, required=required, more_positional=True)

"""Parses Python that may be newer than the interpreter that Greenbump runs on."""

import ast
import warnings
from collections.abc import Iterator

from ast_grep_py import Rule, SgNode, SgRoot

Function = ast.FunctionDef | ast.AsyncFunctionDef


def parse(source: str) -> ast.Module | None:
    return next(filter(None, map(_parse, readable(source))), None)


def readable(source: str) -> Iterator[str]:
    """The texts to try in turn."""
    yield source
    yield _older(source)


def _parse(source: str) -> ast.Module | None:
    try:
        with warnings.catch_warnings(action="ignore"):  # Such as an invalid escape in a string.
            return ast.parse(source)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def _older(source: str) -> str:
    """Rewrites type parameters, type aliases, nested f-strings and exception lists, keeping each line."""
    root = SgRoot(source, "python").root()
    edits = []
    for node in root.find_all(any=[{"kind": "function_definition"}, {"kind": "class_definition"}]):
        if parameters := node.field("type_parameters"):
            edits.append(parameters.replace(" \\\n" * parameters.text().count("\n")))
    for node in root.find_all(kind="type_alias_statement"):
        name = node.children()[1].text()
        edits += [node.children()[0].replace(name.partition("[")[0] + ":")]
    for node in root.find_all(kind="except_clause"):
        caught = node.children()[1:]
        if commas := [index for index, part in enumerate(caught) if part.kind() == ","]:
            edits += [caught[index].replace(" or") for index in commas]
    strings: list[Rule] = [{"kind": "string"}, {"kind": "concatenated_string"}]
    for node in root.find_all(any=strings, has={"kind": "interpolation", "stopBy": "end"}):
        edits.append(node.replace(_interpolated(node)))
    return "\n" * root.range().start.line + root.commit_edits(edits)


def _interpolated(string: SgNode) -> str:
    text, line = "(", string.range().start.line
    for part in string.find_all(kind="interpolation"):
        expression = part.field("expression")
        if expression and not expression.find(kind="interpolation"):
            text += "\n" * (expression.range().start.line - line) + f"({expression.text()}),"
            line = expression.range().end.line
    return text + "\n" * (string.range().end.line - line) + ")"

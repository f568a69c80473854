"""The OpenAPI description as rows for a page of our own, which needs no script and follows the theme."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

Node = Mapping[str, Any]


def operations(document: Node) -> dict[str, list[dict[str, Any]]]:
    schemas = document["components"]["schemas"]
    sections = defaultdict(list)
    for path, methods in document["paths"].items():
        for method, operation in methods.items():
            [answer] = operation["responses"].values()
            given = [(one["name"], _type(one["schema"]), one["required"]) for one in operation["parameters"]]
            sections[operation["tags"][0]].append(
                {
                    "method": method.upper(),
                    "path": path,
                    "about": operation["description"],
                    "takes": given + _fields(_content(operation.get("requestBody", {})), schemas),
                    "gives": _fields(_content(answer), schemas),
                    "answer": _type(_content(answer)) if "content" in answer else "",
                }
            )
    return dict(sections)


def _content(node: Node) -> Node:
    schema: Node = node.get("content", {}).get("application/json", {}).get("schema", {})
    return schema


def _fields(schema: Node, schemas: Node) -> list[tuple[str, str, bool]]:
    """Those of the object, or of the objects in the list or on the page."""
    schema = schema.get("items", schema)
    if "$ref" in schema:
        schema = schemas[_type(schema)]
    fields = schema.get("properties", {})
    if "items" in fields:
        return _fields(fields["items"], schemas)
    return [(name, _type(field), name in schema.get("required", ())) for name, field in fields.items()]


def _type(schema: Node) -> str:
    if "$ref" in schema:
        return str(schema["$ref"]).rpartition("/")[2]
    if "anyOf" in schema:
        return " or ".join(map(_type, schema["anyOf"]))
    if "enum" in schema:
        return " or ".join(f'"{value}"' for value in schema["enum"])
    if "items" in schema:
        return f"list of {_type(schema['items'])}"
    return str(schema.get("format") or schema.get("type", "object"))

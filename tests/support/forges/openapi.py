"""GitHub's own description of its API, which the stand-in's requests and replies must satisfy."""

import json
import re
import subprocess
import tarfile
from functools import cache

from openapi_schema_validator import OAS30Validator

from tests.support.downloads import once

VERSION = "24.0.0"
COMPOUND = {"allOf", "anyOf", "oneOf"}
BLANKS = {"integer": 1, "number": 1, "boolean": False, "array": [], "string": "x"}


def download(folder):
    pack = ["npm", "pack", "--silent", f"@octokit/openapi@{VERSION}"]
    subprocess.run(pack, cwd=folder, check=True, stdout=subprocess.DEVNULL)
    archive = next(folder.glob("*.tgz"))
    with tarfile.open(archive) as files:
        (folder / "api.json").write_bytes(files.extractfile("package/generated/api.github.com.json").read())
    archive.unlink()


@cache
def description():
    return json.loads((once(f"github-openapi-{VERSION}", download) / "api.json").read_bytes())


def resolve(node):
    while "$ref" in node:
        _, _, section, name = node["$ref"].split("/")
        node = description()["components"][section][name]
    return node


def validate(schema, value):
    OAS30Validator(schema | {"components": description()["components"]}).validate(value)


def operation(method, path):
    matching = [
        template
        for template, operations in description()["paths"].items()
        if method.lower() in operations
        and template.count("/") == path.count("/")
        and re.fullmatch(re.sub(r"\{.*?\}", "[^/]+", template), path)
    ]
    return description()["paths"][min(matching, key=lambda template: template.count("{"))][method.lower()]


def json_schema(part):
    return resolve(part).get("content", {}).get("application/json", {}).get("schema")


def check_request(found, request):
    parameters = {item["name"]: item for item in map(resolve, found.get("parameters", []))}
    for name, text in request.query.items():
        schema = parameters[name]["schema"]
        validate(schema, int(text) if schema.get("type") == "integer" else text)
    if request.body:
        schema = json_schema(found["requestBody"])
        validate(schema, request.json)
        assert set(request.json) <= set(properties(schema, request.json)), "an unknown field was sent"


def properties(schema, given):
    return variant(schema, given).get("properties", {})


def admits(known, given):
    fields = given.items() if isinstance(given, dict) else ()
    return all(name in known and value in known[name].get("enum", [value]) for name, value in fields)


def variant(schema, given):
    """The schema with `allOf` merged, and the first choice that knows every given field."""
    schema = resolve(schema)
    parts = [variant(part, given) for part in schema.get("allOf", [])]
    if "properties" not in schema:
        choices = [variant(choice, given) for choice in schema.get("oneOf", schema.get("anyOf", []))]
        parts += [choice for choice in choices if admits(choice.get("properties", {}), given)][:1]
    for part in parts:
        merged = {"properties": schema.get("properties", {}) | part.get("properties", {})}
        schema = schema | part | merged | {"required": schema.get("required", []) + part.get("required", [])}
    return schema


def complete(schema, given=...):
    """`given` with every other required field filled in. A field that GitHub never sends is an error."""
    schema = variant(schema, given)
    if isinstance(given, list):
        return [complete(schema["items"], item) for item in given]
    if (
        given is ...
        and schema.get("nullable")
        and not COMPOUND & set(schema)
        and None in schema.get("enum", [None])
    ):
        return None
    if isinstance(given, dict) or (given is ... and schema.get("type", "object") == "object"):
        given = {} if given is ... else given
        names = {*schema.get("required", []), *given}
        unlisted = {
            name: {"type": "string"} for name in schema.get("required", [])
        }  # Slips in the description.
        schema = schema | {"properties": unlisted | schema.get("properties", {})}
        return {name: complete(schema["properties"][name], given.get(name, ...)) for name in sorted(names)}
    if given is not ...:
        return given
    dated = schema.get("format") == "date-time"
    return (
        schema["enum"][0] if "enum" in schema else "2027-01-02T10:00:00Z" if dated else BLANKS[schema["type"]]
    )


def reply(found, status, given):
    schema = json_schema(found["responses"][str(status)])
    if isinstance(given, list) and len(given) > 2:  # The rest are built alike, and completing them is slow.
        return reply(found, status, given[:2]) + given[2:]
    body = complete(schema, given)
    validate(schema, body)
    return body


def webhook(name, given):
    schema = json_schema(description()["x-webhooks"][name]["post"]["requestBody"])
    return complete(schema, given)

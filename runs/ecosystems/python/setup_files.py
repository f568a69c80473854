"""setup.cfg, and the literal lists in setup.py, which is parsed and never run."""

import ast
import re
import warnings
from collections.abc import Iterator
from dataclasses import replace

from runs.ecosystems.python import versions
from runs.ecosystems.python.declarations import Manifest, scope_of
from runs.ecosystems.python.text import Broken, Source, placed
from runs.ecosystems.values import Scope

LISTS: dict[str, Scope] = {"install_requires": "runtime", "tests_require": "development"}
QUOTE = re.compile(r"""[a-zA-Z]*(\"\"\"|'''|"|')""")
# configparser keeps no positions. A value runs on over blank, indented and comment lines.
SETTING = re.compile(
    r"(?m)^\[(?P<section>.+)\]"
    r"|^(?P<indent>[ \t]*+)(?P<key>[^\s#;=:][^=:\n]*+)[=:]"
    r"(?P<value>.*(?:\n(?:(?P=indent)[ \t].*|[#;].*|\r?$))*)"
)


def parse_cfg(source: Source) -> Manifest:
    manifest, section = Manifest(source, library=True), ""
    for setting in SETTING.finditer(source.text):
        if setting["section"]:
            section = setting["section"].strip().lower()
            continue
        key = setting["key"].strip().lower().replace("-", "_")
        if (section, key) == ("metadata", "name"):
            manifest.name = versions.normalise(setting["value"].strip())
        elif (section, key) == ("options", "python_requires"):
            manifest.python = setting["value"].strip().partition("\n")[0].strip()
        elif section == "options" and key in LISTS:
            _declare_lines(manifest, setting["value"], setting.start("value"), key, LISTS[key])
        elif section == "options.extras_require":
            extra = f"extras_require.{setting['key'].strip()}"
            _declare_lines(manifest, setting["value"], setting.start("value"), extra, scope_of(key))
    return manifest


def _declare_lines(manifest: Manifest, value: str, start: int, section: str, scope: Scope) -> None:
    if files := re.match(r"\s*file:(.*)", value):
        for file in files[1].split(","):
            manifest.includes[manifest.beside(file.strip())] = manifest.source.line(start)
        return
    # On one line, setuptools takes a semicolon to part two requirements.
    several = "\n" not in value.strip() and not {"'", '"'} & set(value.partition(";")[2])
    for line in re.finditer(r"[^\s;][^\n;]*" if several else r"\S.*", value):
        if not line[0].startswith(("#", ";", "%(")):
            manifest.declare(placed(line[0].partition(" #")[0], start + line.start()), section, scope)


def parse_py(source: Source) -> Manifest:
    manifest, tree = Manifest(source, library=True), _syntax(source)
    names, arguments = _bindings(tree)
    starts = [0, *(end.end() for end in re.finditer("\n", source.text))]

    def declare(node: ast.expr | None, section: str, scope: Scope) -> None:
        for literal in _literals(node, names):
            line = source.text[starts[literal.lineno - 1] : starts[literal.lineno - 1] + literal.col_offset]
            column = len(line.encode(errors="replace")[: literal.col_offset].decode(errors="ignore"))
            quote = QUOTE.match(source.text, starts[literal.lineno - 1] + column)
            _declare_lines(manifest, str(literal.value), quote.end() if quote else -1, section, scope)

    for key, scope in LISTS.items():
        declare(arguments.get(key), key, scope)
    extras = arguments.get("extras_require")
    for extra, node in _entries(names.get(extras.id) if isinstance(extras, ast.Name) else extras).items():
        before, (name, _, marker) = len(manifest.declarations), extra.partition(":")
        declare(node, f"extras_require.{name}" if name else "install_requires", scope_of(name))
        if marker:
            manifest.declarations[before:] = [
                replace(one, marker=marker) for one in manifest.declarations[before:]
            ]
    manifest.name = versions.normalise(_first(arguments.get("name"), names))
    manifest.python = _first(arguments.get("python_requires"), names)
    return manifest


def _syntax(source: Source) -> ast.Module:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(source.text.encode(errors="replace").decode())
    except SyntaxError as error:
        raise Broken(f"This is not valid Python: {error.msg}. Correct the line.", error.lineno or 0) from None
    except (ValueError, RecursionError, MemoryError):
        raise Broken("The file is not Python, or is nested too deeply. Correct or exclude it.") from None


def _bindings(tree: ast.Module) -> tuple[dict[str, ast.expr], dict[str, ast.expr]]:
    """What each variable was first set to, and the arguments of setup()."""
    names: dict[str, ast.expr] = {}
    calls = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Assign | ast.AnnAssign) and node.value:
            target = node.targets[0] if isinstance(node, ast.Assign) else node.target
            if isinstance(target, ast.Name):
                names.setdefault(target.id, node.value)
        elif (
            isinstance(node, ast.Call) and getattr(node.func, "attr", getattr(node.func, "id", "")) == "setup"
        ):
            calls.append(node)
    for statement in tree.body:  # What is added under a condition may be for another Python, and is left.
        _extend(statement, names)
    arguments: dict[str, ast.expr] = {}
    for keyword in (keyword for call in calls for keyword in call.keywords):
        if keyword.arg:
            arguments[keyword.arg] = keyword.value
        elif isinstance(keyword.value, ast.Name):
            arguments |= _entries(names.get(keyword.value.id))
    return names, arguments


def _extend(statement: ast.stmt, names: dict[str, ast.expr]) -> None:
    """Follows `+=`, `append` and `extend` on a list, and a new key in a dictionary."""
    match statement:
        case ast.AugAssign(ast.Name(name), ast.Add(), more) if not isinstance(more, ast.Constant):
            pass
        case ast.Expr(ast.Call(ast.Attribute(ast.Name(name), "append" | "extend"), [more])):
            pass
        case ast.Assign([ast.Subscript(ast.Name(name), key)], value):
            if isinstance(table := names.get(name), ast.Dict):
                names[name] = ast.Dict([*table.keys, key], [*table.values, value])
            return
        case _:
            return
    if name in names:
        names[name] = ast.List([names[name], more], ast.Load())


def _entries(node: ast.expr | None) -> dict[str, ast.expr]:
    if isinstance(node, ast.Dict):
        pairs = zip(node.keys, node.values, strict=True)
        return {str(key.value): value for key, value in pairs if isinstance(key, ast.Constant)}
    if isinstance(node, ast.Call) and getattr(node.func, "id", "") == "dict":
        return {keyword.arg: keyword.value for keyword in node.keywords if keyword.arg}
    return {}


def _literals(node: ast.expr | None, names: dict[str, ast.expr]) -> Iterator[ast.Constant]:
    """The strings in lists, sums of lists and the variables that hold them."""
    waiting, seen = [node], set()
    while waiting:
        match waiting.pop():
            case ast.Constant(value=str()) as literal:
                yield literal
            case ast.List(elts=items) | ast.Tuple(elts=items) | ast.Set(elts=items):
                waiting += reversed(items)
            case ast.BinOp(left, ast.Add(), right) if ast.Constant not in (type(left), type(right)):
                waiting += [right, left]
            case ast.Starred(value=value):
                waiting.append(value)
            case ast.Name(id=name) if name not in seen:
                seen.add(name)
                waiting.append(names.get(name))


def _first(node: ast.expr | None, names: dict[str, ast.expr]) -> str:
    return next((str(literal.value) for literal in _literals(node, names)), "")

"""The literal parts of a noxfile's sessions, as shell scripts. The file is parsed, never imported."""

import ast
import shlex
from dataclasses import dataclass

from runs.checks.shell import UNKNOWN
from runs.checks.sources.documents import Folder, texts, variables


@dataclass(frozen=True)
class Session:
    script: str
    runtimes: tuple[str, ...]


def sessions(folder: Folder) -> dict[str, Session]:
    try:
        module = ast.parse(folder.text("noxfile.py"))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return {}
    assignments = [node for node in module.body if isinstance(node, ast.Assign)]
    constants = {ast.unparse(node.targets[0]): node.value for node in assignments}
    found = {}
    for function in [node for node in module.body if isinstance(node, ast.FunctionDef)]:
        for decorator in function.decorator_list:
            call = decorator if isinstance(decorator, ast.Call) else ast.Call(decorator, [], [])
            if ast.unparse(call.func).endswith("session"):
                options = {each.arg: _literal(each.value, constants) for each in call.keywords}
                calls = sorted(
                    (n for n in ast.walk(function) if isinstance(n, ast.Call)), key=lambda n: n.lineno
                )
                script = "\n".join(_command(each, constants) for each in calls)
                found[str(options.get("name") or function.name)] = Session(
                    script, tuple(texts(options.get("python")))
                )
    return found


def _literal(node: ast.expr, constants: dict[str, ast.expr]) -> object:
    try:
        value = ast.literal_eval(constants.get(node.id, node) if isinstance(node, ast.Name) else node)
    except (ValueError, TypeError):
        return None
    return list(value) if isinstance(value, tuple) else value


def _command(call: ast.Call, constants: dict[str, ast.expr]) -> str:
    method = call.func.attr if isinstance(call.func, ast.Attribute) else ""
    if method not in ("run", "install", "run_install", "run_always"):
        return ""
    env = variables({each.arg: _literal(each.value, constants) for each in call.keywords}.get("env"))
    words = [f"{name}={shlex.quote(text)}" for name, text in env.items()]
    words += ["pip", "install"] if method == "install" else []
    for argument in call.args:
        if isinstance(argument, ast.Starred):  # Such as *session.posargs, which is empty by default.
            words += map(shlex.quote, texts(_literal(argument.value, constants)))
        else:
            words += [shlex.quote(text) for text in texts(_literal(argument, constants))] or [UNKNOWN]
    return " ".join(words)

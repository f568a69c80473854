"""Signs that a name which no statement defines may still exist when the package runs."""

import ast
import builtins
import re

from runs.impact.api import UNDECLARED, UNKNOWN, Member, Route
from runs.impact.python.expressions import last_name, literal
from runs.impact.python.library import Library
from runs.impact.values import INSTANCE

MODULE_MAGIC = re.compile(
    r"\b(globals|vars|locals)\(\)|\bexec\(|\bmodules\b *[\[.]|__path__|__getattr__\b.*=|global_enum"
)
CLASS_MAGIC = {
    "__getattr__",
    "__getattribute__",
    "__init_subclass__",
    "__new__",
    "__dict__",
    "setattr",
    "locals",
    "vars",
}
PLAIN = {"dataclass", "final", "total_ordering", "runtime_checkable", "ABCMeta"}
WRITES = re.compile(r"setattr\(|__dict__|globals\(\)|sys\.modules")


def module_may_make(module: ast.Module, text: str, name: str) -> Member | None:
    if name in text:
        pending: list[ast.AST] = [module]
        while pending:
            node = pending.pop()
            if _binds(node, name) or literal(node) == name:  # Such as a loop's variable, or `__all__`.
                return Member()
            if not isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
                pending += ast.iter_child_nodes(node)
        if re.search(rf"\bglobal .*\b{re.escape(name)}\b", text):
            return UNKNOWN
    # A call that is given the module's name may fill the module, as lazy loaders and enums do.
    calls = (each.value for each in module.body if isinstance(each, ast.Expr))
    given = (last_name(part) for call in calls for part in ast.walk(call))
    return UNDECLARED if MODULE_MAGIC.search(text) or "__name__" in given else None


def class_may_make(node: ast.ClassDef, name: str) -> Member | None:
    if any(hasattr(getattr(builtins, last_name(base), None), name) for base in node.bases):
        return UNKNOWN
    parts = list(ast.walk(node))
    if any(_binds(part, name) or literal(part) == name for part in parts):
        return UNKNOWN
    makers = [*node.decorator_list, *(keyword.value for keyword in node.keywords)]
    if any(last_name(each.func if isinstance(each, ast.Call) else each) not in PLAIN for each in makers):
        return UNDECLARED
    return (
        UNDECLARED
        if any((last_name(part) or getattr(part, "name", "")) in CLASS_MAGIC for part in parts)
        else None
    )


def set_elsewhere(library: Library, route: Route, on_class: bool) -> bool:
    """Whether any module of the package may write the name onto its holder from outside."""
    steps = [step for step in route if step != INSTANCE]
    if len(steps) < 2:
        return False
    holder, name = map(re.escape, steps[-2:])
    assigned = re.compile(rf"(?<!self)\.{name} *=[^=]" if on_class else rf"(?<!self)(?<!cls)\.{name} *=[^=]")
    quoted = re.compile(rf"""["']([\w.]+\.)?{name}["']""")
    for _, text in library.containing(steps[-1]):
        if assigned.search(text) or (quoted.search(text) and WRITES.search(text)):
            return True
    filled = re.compile(
        rf"""(setattr|vars)\(\s*[\w.]*\b{holder}\b *[,)]|\b{holder}\.__dict__"""
        rf"""|sys\.modules\[["'][\w.]*\b{holder}["']"""
    )
    hooked = not on_class and any(library.containing("sys.meta_path"))
    return hooked or any(filled.search(text) for _, text in library.containing(steps[-2]))


def _binds(node: ast.AST, name: str) -> bool:
    if isinstance(node, ast.Name | ast.Attribute):
        return isinstance(node.ctx, ast.Store) and last_name(node) == name
    return getattr(node, "name", None) == name

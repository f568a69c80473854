"""Records what Python expressions mention, and what they stand for."""

import ast
import builtins
import re
from collections.abc import Iterable

from runs.impact.names import INHERITED, Ref, Scope
from runs.impact.python.modules import Modules
from runs.impact.python.syntax import parse
from runs.impact.reader import Reader
from runs.impact.values import INSTANCE, UseKind

DOTTED = re.compile(r"[A-Za-z_]\w*(\.[A-Za-z_]\w*)+")
SELF_RECORDING = (ast.Call, ast.Await, ast.NamedExpr)
BUILTINS = frozenset(dir(builtins))
WRITERS = {"setattr", "delattr", "patch", "object", "__setattr__"}  # `object` as in `mock.patch.object`.


class Expressions(Reader):
    def __init__(self, file: str, modules: Modules, attributes: set[str]) -> None:
        super().__init__(modules.scope(file), attributes)
        self.file, self.modules = file, modules
        self.owner: Scope | None = None  # The class whose method is being read.

    def read(self, node: ast.AST | None, kind: UseKind = "reference") -> Ref | None:
        """Records a whole expression."""
        if node is None:
            return None
        ref = self.follow(node)
        if ref and not isinstance(node, SELF_RECORDING):
            self.mention(ref, first_line(node), kind)
        return ref

    def follow(self, node: ast.AST) -> Ref | None:
        """Records the parts of an expression, but not the chain of attributes that it may be."""
        match node:
            case ast.Name(id=name):
                return None if name in BUILTINS and name not in self.module.names else self.variable(name)
            case ast.Attribute():
                base = self.follow(node.value)
                return base and base.then(node.attr)
            case ast.Constant(value=value):
                if isinstance(value, str) and value.partition(".")[0] in self.modules.tops:
                    self._dotted_text(value, node.lineno)
            case ast.Call():
                return self._call(node)
            case ast.Await():
                return self.read(node.value)
            case ast.NamedExpr():
                ref = self.read(node.value)
                self.bind(node.target.id, ref)
                return ref
            case ast.Subscript(value=ast.Attribute(attr="modules"), slice=ast.Constant(value=str(name))):
                return self.modules.find(self.file, name)
            case _:
                self._compound(node)
        return None

    def annotation(self, node: ast.expr | None) -> Ref | None:
        """Records an annotation, and gives the instance that it promises."""
        match node:
            case ast.Constant(value=str(text)) if DOTTED.fullmatch(text) or text.isidentifier():
                tree = parse("\n" * (node.lineno - 1) + text)
                quoted = tree.body[0] if tree else None
                return self.annotation(quoted.value) if isinstance(quoted, ast.Expr) else None
            case ast.BinOp(left=inner, right=ast.Constant(value=None)):
                return self.annotation(inner)
            case ast.Subscript(value=outer, slice=inner) if last_name(outer) == "Optional":
                return self.annotation(inner)
        with self.state(runs=False):
            ref = self.read(node)
        return ref and ref.then(INSTANCE)

    def parameters(self, arguments: ast.arguments, scope: Scope) -> None:
        for default in (*arguments.defaults, *arguments.kw_defaults):
            self.read(default)
        for argument in (*arguments.posonlyargs, *arguments.args, *arguments.kwonlyargs):
            scope.bind(argument.arg, self.annotation(argument.annotation))
        for rest in filter(None, (arguments.vararg, arguments.kwarg)):
            self.annotation(rest.annotation)
            scope.bind(rest.arg, None)

    def inner(self, kind: str) -> Scope:
        """A new scope, which like any in Python cannot see the names of a class around it."""
        return Scope(kind, self.scope.parent if self.scope.kind == "class" else self.scope)

    def write(self, holder: Ref | None, name: str | None, line: int) -> None:
        """Records a write onto an object, which matters if that is part of a package."""
        self.mention(holder and (holder.then(name) if name else holder), line, "assignment")

    def namespace(self, node: ast.expr) -> Ref | None:
        """The object of `vars(x)` or `x.__dict__`."""
        match node:
            case ast.Attribute(value=holder, attr="__dict__") | ast.Call(ast.Name(id="vars"), [holder]):
                return self.follow(holder)
        return None

    def _compound(self, node: ast.AST) -> None:
        match node:
            case ast.IfExp():
                self._branches(node.test, (node.body, node.orelse))
            case ast.BoolOp():
                self._branches(node.values[0], node.values[1:])
            case ast.Lambda():
                scope = self.inner("function")
                self.parameters(node.args, scope)
                with self.state(scope=scope):
                    self.read(node.body)
            case ast.ListComp() | ast.SetComp() | ast.DictComp() | ast.GeneratorExp():
                self._comprehension(node)
            case _:
                for child in ast.iter_child_nodes(node):
                    if isinstance(child, ast.expr):
                        self.read(child)

    def _branches(self, condition: ast.expr, branches: Iterable[ast.expr]) -> None:
        with self.state(self.test(lambda: self.read(condition))):
            for branch in branches:
                self.read(branch)

    def _comprehension(self, node: ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp) -> None:
        self.read(node.generators[0].iter)
        with self.state(scope=self.inner("function")):
            for index, loop in enumerate(node.generators):
                for name in ast.walk(loop.target):
                    if isinstance(name, ast.Name):
                        self.scope.bind(name.id, None)
                for part in (loop.iter, *loop.ifs) if index else loop.ifs:
                    self.read(part)
            for part in (node.key, node.value) if isinstance(node, ast.DictComp) else (node.elt,):
                self.read(part)

    def _dotted_text(self, text: str, line: int) -> None:
        """Frameworks load classes by name from their settings."""
        if text.count(".") > 1 and DOTTED.fullmatch(text) and (ref := self.modules.find(self.file, text)):
            with self.state(runs=False):
                self.mention(ref.doubted(), line, "reference")

    def _call(self, node: ast.Call) -> Ref | None:
        name, line = last_name(node.func), first_line(node)
        if name == "super" and self.owner:
            return Ref(self.owner, (INHERITED,))
        if name in ("getattr", "hasattr") and len(node.args) > 1 and (attribute := literal(node.args[1])):
            return self._lookup(node, attribute, probe=name == "hasattr" or len(node.args) > 2)
        callee = self.follow(node.func)
        arguments = [self.read(argument) for argument in node.args]
        for keyword in node.keywords:
            self.read(keyword.value)
        keywords = tuple(keyword.arg for keyword in node.keywords if keyword.arg)
        positional = sum(not isinstance(argument, ast.Starred) for argument in node.args)
        unpacked = len(keywords) + positional < len(node.keywords) + len(node.args)
        self.mention(callee, line, "call", positional=positional, keywords=keywords, unpacked=unpacked)
        if name == "update" and isinstance(node.func, ast.Attribute):
            self.write(self.namespace(node.func.value), None, line)
        imported = self._reflection(node, name, arguments[0]) if arguments else None
        return imported or (callee and callee.then(INSTANCE))

    def _lookup(self, node: ast.Call, attribute: str, probe: bool) -> Ref | None:
        holder = self.follow(node.args[0])
        for default in node.args[2:]:
            self.read(default)
        if not holder or (probe and last_name(node.args[0]) == "self"):
            return None
        start = len(self.mentions)
        self.mention(holder.then(attribute), node.lineno, "reference", probe=probe)
        if last_name(node.func) == "hasattr":
            return None
        guards = (self.test_since(start),) if probe else ()
        return holder.then(attribute)._replace(guards=holder.guards + guards)

    def _reflection(self, node: ast.Call, name: str, first: Ref | None) -> Ref | None:
        """Calls that import, patch or ask about what a string names. Gives the module imported, if any."""
        text = literal(node.args[0])
        named = self.modules.find(self.file, text) if text else None
        if name in WRITERS and text:
            self.write(named, None, node.lineno)
        elif name in WRITERS - {"patch"} and len(node.args) > 1:
            self.write(first, literal(node.args[1]), node.lineno)
        elif name in ("import_module", "importorskip", "__import__"):
            self.mention(named, node.lineno, "import")
            return self.modules.find(self.file, text.partition(".")[0]) if text and name[0] == "_" else named
        elif name in ("version", "get_distribution", "find_spec", "dir", "signature"):
            self.mention(
                self.modules.distribution(text) or named or first, node.lineno, "reference", probe=True
            )
        return None


def literal(node: ast.AST) -> str | None:
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else None


def last_name(node: ast.AST | None) -> str:
    return node.id if isinstance(node, ast.Name) else node.attr if isinstance(node, ast.Attribute) else ""


def first_line(node: ast.AST) -> int:
    """Where a chain begins. Every Python version reports that line, but not always the later ones."""
    while isinstance(node, (ast.Attribute, ast.Call, ast.Subscript)):
        node = node.func if isinstance(node, ast.Call) else node.value
    return getattr(node, "lineno", 0)
